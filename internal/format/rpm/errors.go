package rpm

import (
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
)

// The ways in which a signature check fails. Each matches failure.Verification.
var (
	// ErrUnsigned means that no signature covers all of the content.
	ErrUnsigned = failure.Verification.Errorf("not signed")
	// ErrAltered means that the content is malformed or is not what was signed.
	ErrAltered = failure.Verification.Errorf("damaged or altered")
	// ErrWeakDigest means that the signature uses MD5, or SHA-1 where that is not allowed.
	ErrWeakDigest = failure.Verification.Errorf("signed with a weak digest")
	// ErrRevoked means that the key's owner has withdrawn it.
	ErrRevoked = failure.Verification.Errorf("revoked by its owner")
)

// ForeignKeyError reports a signature by a key that is not in the keyring.
type ForeignKeyError struct {
	// KeyID is 16 upper-case hex digits.
	KeyID string
}

func (e *ForeignKeyError) Error() string {
	return fmt.Sprintf("signed by %s, which is not a trusted key", e.KeyID)
}

// Is makes the error match failure.Verification.
func (e *ForeignKeyError) Is(target error) bool { return target == failure.Verification }

func altered(format string, args ...any) error {
	return fmt.Errorf("%w: %s; get a fresh copy from its publisher", ErrAltered, fmt.Sprintf(format, args...))
}
