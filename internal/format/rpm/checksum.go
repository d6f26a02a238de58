package rpm

import (
	"crypto"
	_ "crypto/md5" // These register the digests that crypto.Hash names.
	_ "crypto/sha1"
	_ "crypto/sha256"
	_ "crypto/sha512"
	"encoding/hex"
	"hash"
	"io"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Checksum is a file's digest, as repository metadata gives it.
type Checksum struct {
	// Algorithm is sha1 (which old metadata calls sha), sha224, sha256, sha384 or sha512.
	Algorithm string
	Hex       string
}

var checksumAlgorithms = map[string]crypto.Hash{
	"sha":    crypto.SHA1,
	"sha1":   crypto.SHA1,
	"sha224": crypto.SHA224,
	"sha256": crypto.SHA256,
	"sha384": crypto.SHA384,
	"sha512": crypto.SHA512,
}

func parseChecksum(algorithm, digits string) (Checksum, error) {
	c := Checksum{Algorithm: algorithm, Hex: strings.ToLower(strings.TrimSpace(digits))}
	_, err := c.function()
	return c, err
}

func (c Checksum) function() (crypto.Hash, error) {
	function, ok := checksumAlgorithms[c.Algorithm]
	if !ok {
		return 0, failure.Input.Errorf("checksum type %.20q is not accepted; make the repository with createrepo_c --checksum sha256", c.Algorithm)
	}
	if len(c.Hex) != 2*function.Size() || strings.Trim(c.Hex, "0123456789abcdef") != "" {
		return 0, failure.Input.Errorf("%.140q is not a %s checksum", c.Hex, c.Algorithm)
	}
	return function, nil
}

// Verify reads r to its end and fails unless it has this checksum.
func (c Checksum) Verify(r io.Reader) error {
	function, err := c.function()
	if err != nil {
		return err
	}
	sum := function.New()
	if _, err := io.Copy(sum, r); err != nil {
		return err
	}
	return c.match(sum)
}

func (c Checksum) match(sum hash.Hash) error {
	if got := hex.EncodeToString(sum.Sum(nil)); got != c.Hex {
		return failure.Verification.Errorf("checksum mismatch: content has %s %s, but the repository lists %s", c.Algorithm, got, c.Hex)
	}
	return nil
}

// Digest returns the checksum as a store.Digest, if it is a SHA-256.
func (c Checksum) Digest() (store.Digest, bool) {
	digest, err := store.ParseDigest(c.Algorithm + ":" + c.Hex)
	return digest, err == nil
}
