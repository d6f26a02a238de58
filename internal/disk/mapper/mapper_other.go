//go:build !linux

package mapper

import "errors"

// Create works only on Linux.
func Create(Table) (string, error) { return "", errors.ErrUnsupported }

// Lookup works only on Linux.
func Lookup(string) (string, Table, error) { return "", Table{}, errors.ErrUnsupported }

// Remove works only on Linux.
func Remove(string) error { return errors.ErrUnsupported }
