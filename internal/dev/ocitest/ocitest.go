// Package ocitest makes small signed artifacts for tests.
package ocitest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/sign"
)

// ArtifactType is the type of the indexes that Put makes.
const ArtifactType = "application/vnd.example.artifact.v1"

// Must unwraps the result of a step that only prepares a test.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// NewSigner returns a signer with a fresh, unencrypted key.
func NewSigner(t testing.TB) *sign.Signer {
	t.Helper()
	der := Must(x509.MarshalPKCS8PrivateKey(Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	file := filepath.Join(t.TempDir(), "test.key")
	if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600); err != nil {
		t.Fatal(err)
	}
	return Must(sign.LoadSigner(t.Context(), file, nil))
}

// Put gives w an index of two manifests that share one layer, payload, and returns the index.
func Put(w *oci.Writer, payload []byte) oci.Descriptor {
	index := oci.Index{SchemaVersion: 2, MediaType: oci.MediaTypeIndex, ArtifactType: ArtifactType}
	for _, arch := range []string{"amd64", "arm64"} {
		d := Must(w.Put(oci.MediaTypeManifest, Must(json.Marshal(oci.Manifest{
			SchemaVersion: 2,
			MediaType:     oci.MediaTypeManifest,
			Config:        Must(w.Put("application/vnd.example.config.v1+json", []byte(`{"arch":"`+arch+`"}`))),
			Layers:        []oci.Descriptor{Must(w.Put("application/octet-stream", payload))},
		}))))
		d.Platform = &oci.Platform{OS: "linux", Architecture: arch}
		index.Manifests = append(index.Manifests, d)
	}
	root := Must(w.Put(oci.MediaTypeIndex, Must(json.Marshal(index))))
	root.ArtifactType = ArtifactType
	return root
}

// Write makes dir a layout that holds Put's index, signed by each of signers.
func Write(t testing.TB, dir string, payload []byte, signers ...*sign.Signer) (*oci.Layout, oci.Descriptor) {
	t.Helper()
	w, err := oci.NewWriter(dir)
	if err != nil {
		t.Fatal(err)
	}
	root := Put(w, payload)
	var signatures []oci.Descriptor
	for _, signer := range signers {
		signatures = append(signatures, Must(w.PutSignature(Must(oci.NewSignature(t.Context(), signer, root)))))
	}
	if err := w.Commit(root, signatures); err != nil {
		t.Fatal(err)
	}
	return Must(oci.OpenLayout(dir)), root
}

// Verify checks root's signature by key, and all its content.
func Verify(t testing.TB, src oci.Source, root oci.Descriptor, key *sign.PublicKey) error {
	if _, err := oci.VerifySignature(t.Context(), src, root, []*sign.PublicKey{key}); err != nil {
		return err
	}
	_, err := oci.VerifyContent(t.Context(), src, root, nil)
	return err
}
