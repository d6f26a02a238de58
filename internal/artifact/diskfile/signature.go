// Package diskfile signs, verifies and describes disk image files. Signatures are files beside the image, and the
// description is a file on its EFI system partition.
package diskfile

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Suffix is added to an image's name for its first signature. Further ones are named IMAGE.KEYID.sigstore.json.
const Suffix = ".sigstore.json"

const (
	maxSignatureSize = 1 << 20
	maxSignatures    = 256
)

var furtherName = regexp.MustCompile(`^\.[0-9a-f]{12}` + regexp.QuoteMeta(Suffix) + `$`)

func furtherPath(path string, key *sign.PublicKey) string { return path + "." + key.ID() + Suffix }

// Sign signs the image with the given digests, removes its earlier signatures, and returns one path for each signer.
func Sign(ctx context.Context, path string, digests Digests, signers []*sign.Signer) ([]string, error) {
	earlier, err := SignatureFiles(path)
	if err != nil {
		return nil, err
	}
	var files []string
	for i, signer := range signers {
		file := path + Suffix
		if i > 0 {
			file = furtherPath(path, signer.PublicKey())
		}
		if err := writeSignature(ctx, file, digests, signer); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	for _, file := range earlier {
		if !slices.Contains(files, file) {
			if err := os.Remove(file); err != nil {
				return nil, failure.Input.Mark(err)
			}
		}
	}
	return files, nil
}

// AddSignature signs the image with the given digests, and keeps its other signatures. It returns the path of this key's
// signature, and whether it had to be added.
func AddSignature(ctx context.Context, path string, digests Digests, signer *sign.Signer) (file string, added bool, err error) {
	signatures, err := readSignatures(path)
	if err != nil {
		return "", false, err
	}
	for _, s := range signatures {
		if signer.PublicKey().Verify(s.data, digests.Whole) == nil {
			return s.file, false, nil
		}
	}
	// Refuse an image that matches none of its signatures, since signing it would make a damaged copy verify.
	if len(signatures) > 0 && !slices.ContainsFunc(signatures, func(s signature) bool { return s.subject == digests.Whole }) {
		return "", false, failure.Verification.Errorf("%s is not the file that %s was made for; copy both again or, if you changed the image on purpose, remove its signatures first", path, signatures[0].file)
	}
	file = path + Suffix
	if len(signatures) > 0 {
		file = furtherPath(path, signer.PublicKey())
	}
	err = writeSignature(ctx, file, digests, signer)
	return file, err == nil, err
}

func writeSignature(ctx context.Context, file string, digests Digests, signer *sign.Signer) error {
	data, err := signer.SignAnnotated(ctx, digests.Whole, digests.annotations())
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(file, data, 0o644, renameio.WithTempDir(filepath.Dir(file))); err != nil {
		return failure.Input.Errorf("cannot write the signature %s: %w", file, err)
	}
	return nil
}

// SignatureFiles lists the signatures beside an image, starting with IMAGE.sigstore.json.
func SignatureFiles(path string) ([]string, error) {
	var files []string
	if _, err := os.Lstat(path + Suffix); err == nil {
		files = append(files, path+Suffix)
	}
	dir, name := filepath.Split(path)
	entries, err := os.ReadDir(dir + ".")
	// A directory may allow reading its files but not listing them. The first signature then has to do.
	if err != nil && (len(files) == 0 || !errors.Is(err, fs.ErrPermission)) {
		return nil, failure.Input.Mark(err)
	}
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Name(), name); ok && furtherName.MatchString(rest) {
			files = append(files, path+rest)
		}
	}
	if len(files) > maxSignatures {
		return nil, failure.Input.Errorf("%s has more than %d signatures beside it; remove those that are not needed", path, maxSignatures)
	}
	return files, nil
}

// signature is a signature file that has not been verified.
type signature struct {
	file    string
	data    []byte
	subject store.Digest
	// err says why there is no subject. One bad file does not spoil the others.
	err error
}

func readSignatures(path string) ([]signature, error) {
	files, err := SignatureFiles(path)
	signatures := make([]signature, len(files))
	for i, file := range files {
		s := &signatures[i]
		s.file = file
		if s.data, s.err = readSignature(file); s.err == nil {
			s.subject, s.err = claimedSubject(s.data)
		}
	}
	return signatures, err
}

func readSignature(path string) ([]byte, error) {
	file, size, err := openRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if size > maxSignatureSize {
		return nil, fmt.Errorf("it is larger than %d MiB, so not a signature", maxSignatureSize>>20)
	}
	return io.ReadAll(io.LimitReader(file, size))
}

// claimedSubject returns the digest that a signature claims to cover. Verifying the signature against that reports a
// wrong key before gigabytes are hashed, and tells it from a damaged image.
func claimedSubject(data []byte) (store.Digest, error) {
	var bundle struct {
		Envelope struct {
			Payload []byte `json:"payload"`
		} `json:"dsseEnvelope"`
		Message struct {
			Digest struct {
				Algorithm string `json:"algorithm"`
				Sum       []byte `json:"digest"`
			} `json:"messageDigest"`
		} `json:"messageSignature"`
	}
	if err := json.Unmarshal(data, &bundle); err != nil {
		return "", fmt.Errorf("it is not a Sigstore bundle: %w", err)
	}
	var statement struct {
		Subject []struct {
			Digest struct {
				SHA256 string `json:"sha256"`
			} `json:"digest"`
		} `json:"subject"`
	}
	var sum string
	switch {
	case bundle.Message.Digest.Algorithm == "SHA2_256":
		sum = hex.EncodeToString(bundle.Message.Digest.Sum)
	case json.Unmarshal(bundle.Envelope.Payload, &statement) == nil && len(statement.Subject) > 0:
		sum = statement.Subject[0].Digest.SHA256
	}
	subject, err := store.ParseDigest("sha256:" + sum)
	if err != nil {
		return "", errors.New("it is not a Sigstore bundle over a SHA-256 digest")
	}
	return subject, nil
}
