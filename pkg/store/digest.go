package store

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

const digestPrefix = "sha256:"

// Digest names content by its SHA-256, as "sha256:" and 64 lower-case hex digits.
type Digest string

// ParseDigest checks the form of s. A digest that passed is safe to use in a path or URL.
func ParseDigest(s string) (Digest, error) {
	digits, ok := strings.CutPrefix(s, digestPrefix)
	if !ok || len(digits) != 2*sha256.Size || !isLowerHex(digits) {
		return "", fmt.Errorf("%.80q is not a digest: want sha256: and 64 lower-case hex digits", s)
	}
	return Digest(s), nil
}

func isLowerHex(digits string) bool {
	for _, c := range []byte(digits) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return true
}

// UnmarshalText makes every decoder refuse a malformed digest.
func (d *Digest) UnmarshalText(text []byte) (err error) {
	*d, err = ParseDigest(string(text))
	return err
}

// Hex returns the digest without its prefix.
func (d Digest) Hex() string { return strings.TrimPrefix(string(d), digestPrefix) }

// Short returns the first 12 hex digits, for file names and messages.
func (d Digest) Short() string { return fmt.Sprintf("%.12s", d.Hex()) }

// Blob identifies content.
type Blob struct {
	Digest Digest `json:"digest"`
	Size   int64  `json:"size"`
}

// BlobOf identifies data.
func BlobOf(data []byte) Blob {
	var h Hasher
	_, _ = h.Write(data)
	return h.Blob()
}

// Hasher identifies whatever is written to it. The zero value is ready for use.
type Hasher struct {
	sum  hash.Hash
	size int64
}

// Write never fails.
func (h *Hasher) Write(p []byte) (int, error) {
	h.size += int64(len(p))
	return h.state().Write(p)
}

// Blob identifies the bytes written so far.
func (h *Hasher) Blob() Blob {
	return Blob{Digest: Digest(digestPrefix + hex.EncodeToString(h.state().Sum(nil))), Size: h.size}
}

func (h *Hasher) state() hash.Hash {
	if h.sum == nil {
		h.sum = sha256.New()
	}
	return h.sum
}

// MismatchError reports content that is not what its digest or size promised.
type MismatchError struct {
	Want, Got Blob
}

func (e *MismatchError) Error() string {
	switch {
	case e.Want.Digest == "":
		return fmt.Sprintf("content does not have the expected size of %d bytes", e.Want.Size)
	case e.Want.Size > 0 && e.Got.Size > e.Want.Size:
		return fmt.Sprintf("content is longer than the %d bytes of %s", e.Want.Size, e.Want.Digest)
	case e.Got.Size < e.Want.Size:
		return fmt.Sprintf("content ends after %d of the %d bytes of %s", e.Got.Size, e.Want.Size, e.Want.Digest)
	}
	return fmt.Sprintf("checksum mismatch: content has digest %s, want %s", e.Got.Digest, e.Want.Digest)
}

// Is marks the error as a failed verification.
func (e *MismatchError) Is(target error) bool { return target == failure.Verification }

// Verify returns a reader of r that ends with a *MismatchError unless r holds exactly want. The error comes in place of
// the last bytes, so a caller that reads want.Size bytes without an error has read the right ones.
func Verify(r io.Reader, want Blob) io.Reader {
	return &verifier{r: io.LimitReader(r, want.Size+1), want: want}
}

type verifier struct {
	r    io.Reader
	want Blob
	seen Hasher
	end  error
}

func (v *verifier) Read(p []byte) (int, error) {
	if v.end != nil {
		return 0, v.end
	}
	n, err := v.r.Read(p)
	_, _ = v.seen.Write(p[:n])
	if err == nil && v.seen.size >= v.want.Size {
		if _, err = io.Copy(&v.seen, v.r); err == nil {
			err = io.EOF
		}
	}
	switch {
	case err == nil:
		return n, nil
	case !errors.Is(err, io.EOF):
		v.end = err
	case v.seen.Blob() != v.want:
		v.end = &MismatchError{Want: v.want, Got: v.seen.Blob()}
	default:
		v.end = io.EOF
		return n, io.EOF
	}
	return 0, v.end
}
