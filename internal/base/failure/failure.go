// Package failure marks an error with what a script can do about it, so that
// exit codes are chosen in one place.
package failure

import (
	"errors"
	"fmt"
	"syscall"
)

// Kind is a class of error. It is itself an error, so errors.Is(err, Network)
// finds a marked error, and a typed error joins a class through its Is method.
type Kind string

const (
	// Input means that a profile, flag or file must be corrected.
	Input Kind = "bad input"
	// Verification means that content is not what was pinned or signed.
	Verification Kind = "failed verification"
	// Network means that a server was out of reach or refused the request.
	Network Kind = "network failure"
)

func (k Kind) Error() string { return string(k) }

// Errorf is fmt.Errorf for an error of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), k}
}

// Mark gives err this kind without changing its text. An error that already
// has a kind keeps it, because the code nearest the cause knows best.
func (k Kind) Mark(err error) error {
	if _, known := KindOf(err); known || err == nil {
		return err
	}
	return marked{err, k}
}

// KindOf returns the gravest kind found in err.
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

// Unfinished is an error that has left work half done. Its Remedy is shown even after Ctrl-C, when the cause goes without saying.
type Unfinished struct {
	Cause  error
	Remedy string
}

func (u Unfinished) Error() string { return u.Cause.Error() + "\n" + u.Remedy }

func (u Unfinished) Unwrap() error { return u.Cause }

// NoSpace reports whether err comes from a full disk or a spent quota.
func NoSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
