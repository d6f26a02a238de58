package site

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

const (
	// Extension ends the name of a site file.
	Extension = ".site"
	// MaxSize limits a site file.
	MaxSize = 1 << 20

	mediaType     = "application/vnd.bundler.site.v1+json"
	maxSignatures = 16
)

// File is a site file. Reading one checks it for damage, and Verify checks who signed it.
type File struct {
	Site
	// Digest is that of the Site as compact JSON, and is what is signed.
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

// Read opens the site file at path.
func Read(path string) (*File, error) {
	// A copy with other line endings or in UTF-16 is larger than the file that was written.
	data, err := textfile.ReadFile(path, 4*MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, failure.Input.Errorf("no such site file: %s; a build writes them to DIR/sites/NAME%s", path, Extension)
	} else if err != nil {
		return nil, failure.Input.Mark(err)
	}
	f, err := Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Decode reads the bytes of a site file. Line endings and indentation make no difference.
func Decode(data []byte) (*File, error) {
	damaged := failure.Verification.Errorf("the site file is damaged or has been edited; copy it again, or change the site's YAML and build again")
	var e envelope
	if err := decodeStrictly(data, &e); e.MediaType == "" || e.MediaType == mediaType && err != nil {
		if bytes.Contains(data, []byte(`"signatures"`)) || bytes.Contains(data, []byte("vnd.bundler.site")) {
			return nil, damaged
		}
		return nil, failure.Input.Errorf("this is not a site file; a build makes DIR/sites/NAME%s from each site's YAML", Extension)
	}
	if e.MediaType != mediaType {
		return nil, failure.Input.Errorf("its format is %.100q, but this bundler reads site files of %s; use the bundler that built it, or a newer one", e.MediaType, mediaType)
	}
	var document bytes.Buffer
	if sum, err := e.sum(); err != nil || sum != e.Sum || len(e.Signatures) > maxSignatures || json.Compact(&document, e.Site) != nil {
		return nil, damaged
	}
	f := &File{Digest: store.BlobOf(document.Bytes()).Digest, envelope: e}
	// Ignoring a field from a later release could leave the node only partly configured.
	if err := decodeStrictly(document.Bytes(), &f.Site); err != nil {
		return nil, failure.Input.Errorf("the site file is not one that this bundler reads (%w); use the bundler that built it, or a newer one", err)
	}
	return f, nil
}

func decodeStrictly[T envelope | Site](data []byte, into *T) error {
	if !json.Valid(data) {
		return errors.New("it is not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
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
