package site

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// Extension ends the name of a site file.
	Extension = ".site"
	// MaxSize limits a site file.
	MaxSize = 1 << 20

	mediaTypePrefix = "application/vnd.bundler.site."
	mediaType       = mediaTypePrefix + "v1+json"
	maxSignatures   = 16
)

// File is a site file. Reading one checks it for damage, and Verify checks who signed it.
type File struct {
	Site
	// Digest is that of the Site as canonical JSON, and is what is signed.
	Digest store.Digest

	envelope envelope
}

// envelope is the whole file. Sum shows damage anywhere in it, even to a part of a signature that no key checks.
type envelope struct {
	MediaType  string            `json:"mediaType"`
	Site       json.RawMessage   `json:"site"`
	Signatures []json.RawMessage `json:"signatures"`
	Sum        store.Digest      `json:"sum"`
}

func (e envelope) sum() (store.Digest, error) {
	e.Sum = ""
	data, err := json.Marshal(e)
	return store.BlobOf(data).Digest, err
}

// New returns an unsigned file.
func New(s Site) (*File, error) {
	document, err := json.Marshal(s)
	if err == nil {
		document, err = canonical(document)
	}
	return &File{Site: s, Digest: store.BlobOf(document).Digest, envelope: envelope{MediaType: mediaType, Site: document}}, err
}

// Summary is nil for a nil file.
func (f *File) Summary() *Summary {
	if f == nil {
		return nil
	}
	return &Summary{Name: f.Name, Revision: f.Revision, Digest: f.Digest}
}

// Sign adds a signature by each signer whose key has not signed the file.
func (f *File) Sign(ctx context.Context, signers []*sign.Signer) error {
	for _, signer := range signers {
		if f.signedBy(signer.PublicKey()) {
			continue
		}
		signature, err := signer.Sign(ctx, f.Digest)
		if err != nil {
			return err
		}
		f.envelope.Signatures = append(f.envelope.Signatures, signature)
	}
	return nil
}

// Encode returns the file's bytes. The same site and keys give the same bytes.
func (f *File) Encode() (data []byte, err error) {
	e := f.envelope
	if e.Sum, err = e.sum(); err != nil {
		return nil, err
	}
	if data, err = json.MarshalIndent(e, "", " "); err != nil {
		return nil, err
	}
	if len(data) >= MaxSize {
		return nil, failure.Input.Errorf("the file of site %s would take %s, and the limit is %s; move what the sites have in common into the profile",
			f.Name, bytesize.Size(int64(len(data))), bytesize.Size(MaxSize))
	}
	if len(e.Signatures) > maxSignatures {
		return nil, failure.Input.Errorf("a site file takes at most %d signatures; build it again with the keys that are in use", maxSignatures)
	}
	return append(data, '\n'), nil
}

// Verify returns the one of keys that signed the file.
func (f *File) Verify(keys []*sign.PublicKey) (*sign.PublicKey, error) {
	if len(keys) == 0 {
		return nil, failure.Input.Errorf("no public key to verify the site file with; pass --key")
	}
	if i := slices.IndexFunc(keys, f.signedBy); i >= 0 {
		return keys[i], nil
	}
	var trusted []string
	for _, key := range keys {
		trusted = append(trusted, key.ID())
	}
	return nil, failure.Verification.Errorf("the file of site %.80q has no valid signature by key %s; use the file that your build wrote, and its public key", f.Name, words.Either(trusted))
}

func (f *File) signedBy(key *sign.PublicKey) bool {
	return slices.ContainsFunc(f.envelope.Signatures, func(signature json.RawMessage) bool { return key.Verify(signature, f.Digest) == nil })
}

// ClaimedKeyIDs lists the keys that the signatures name. The claims are not verified.
func (f *File) ClaimedKeyIDs() []string {
	ids := make([]string, len(f.envelope.Signatures))
	for i, signature := range f.envelope.Signatures {
		ids[i] = sign.ClaimedKeyID(signature)
	}
	return ids
}
