// Package failure classifies errors, so that exit codes are chosen in one place.
package failure

import (
	"errors"
	"fmt"
	"syscall"
)

// Kind is a class of error, for use with errors.Is. An error type joins a class by matching it in its Is method.
type Kind string

const (
	// Input means that a profile, flag or file must be corrected.
	Input Kind = "bad input"
	// Verification means that content is not what was pinned or signed.
	Verification Kind = "failed verification"
	// Network means that a server was unreachable or rejected the request.
	Network Kind = "network failure"
)

func (k Kind) Error() string { return string(k) }

// Errorf is fmt.Errorf for an error of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), k}
}

// Mark gives err this kind without changing its text, unless it already has one from nearer its cause.
func (k Kind) Mark(err error) error {
	if _, known := KindOf(err); known || err == nil {
		return err
	}
	return marked{err, k}
}

// KindOf returns the most serious kind in err: Verification, then Network, then Input.
func KindOf(err error) (Kind, bool) {
	for _, kind := range []Kind{Verification, Network, Input} {
		if errors.Is(err, kind) {
			return kind, true
		}
	}
	return "", false
}

type marked struct {
	error
	kind Kind
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// Unfinished is an error that left work half done. After Ctrl-C the cause is not printed, but Remedy still is.
type Unfinished struct {
	Cause  error
	Remedy string
}

func (u Unfinished) Error() string { return u.Cause.Error() + "\n" + u.Remedy }

func (u Unfinished) Unwrap() error { return u.Cause }

// NoSpace reports whether err comes from a full disk or an exceeded quota.
func NoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
