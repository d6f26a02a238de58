package lock

import (
	"slices"

	"github.com/bundler/bundler/pkg/store"
)

// Verified records that an image has passed images.verify.
type Verified struct {
	Ref string `json:"ref"`
	// Digest is of the index or manifest that was signed.
	Digest     store.Digest `json:"digest"`
	Signatures []Signature  `json:"signatures"`
	// OtherPlatforms lists the rest of a signed index, which the bundle holds so that a registry will take that index.
	OtherPlatforms []store.Blob `json:"otherPlatforms,omitempty"`
}

// Signature pins a publisher's signature, in a manifest of its own.
type Signature struct {
	Signer
	Manifest store.Blob `json:"manifest"`
	// Blobs are the manifest's config and its one layer.
	Blobs []store.Blob `json:"blobs"`
}

// Signer is who made a signature: the holder of a key, or else an identity as its issuer knows it.
type Signer struct {
	// Key is the SHA-256 of the public key in DER.
	Key      store.Digest `json:"key,omitempty"`
	Issuer   string       `json:"issuer,omitempty"`
	Identity string       `json:"identity,omitempty"`
}

// Describe names the signer in messages.
func (s Signer) Describe() string {
	if s.Key != "" {
		return "key " + s.Key.Short()
	}
	return s.Identity + " (" + s.Issuer + ")"
}

// Signers lists who has signed the image, each once.
func (v Verified) Signers() (signers []string) {
	for _, s := range v.Signatures {
		signers = append(signers, s.Describe())
	}
	slices.Sort(signers)
	return slices.Compact(signers)
}

// TrustedRoot pins the list of authorities that keyless signatures were checked against. It is a download or a file.
type TrustedRoot struct {
	URL  string `json:"url,omitempty"`
	Path string `json:"path,omitempty"` // relative to the profile's directory
	store.Blob
}

// VerifiedByRef returns Verified by the images' references.
func (l *Lock) VerifiedByRef() map[string]Verified {
	byRef := map[string]Verified{}
	for _, v := range l.Verified {
		byRef[v.Ref] = v
	}
	return byRef
}

// Evidence lists the blobs of TrustedRoot and Verified, which a bundle holds and no node installs. Some may repeat.
func (l *Lock) Evidence() (blobs []store.Blob) {
	if l.TrustedRoot != nil {
		blobs = append(blobs, l.TrustedRoot.Blob)
	}
	for _, v := range l.Verified {
		for _, s := range v.Signatures {
			blobs = append(append(blobs, s.Manifest), s.Blobs...)
		}
		blobs = append(blobs, v.OtherPlatforms...)
	}
	return blobs
}
