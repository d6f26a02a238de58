// Package efivar reads and changes the UEFI variables that decide what the firmware boots.
package efivar

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	globalVendor = "8be4df61-93ca-11d2-aa0d-00e098032b8c"
	loaderVendor = "4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"
	// attributes starts a variable's file: non-volatile, with access at boot time and at run time.
	attributes = "\x07\x00\x00\x00"
)

// Store gives access to the variables. Its value is the directory that contains sys.
type Store string

func (s Store) dir() string { return filepath.Join(string(s), "sys/firmware/efi/efivars") }

// File returns the efivarfs file of a variable. Those whose names start with Loader are systemd-boot's.
func (s Store) File(name string) string {
	if strings.HasPrefix(name, "Loader") {
		return filepath.Join(s.dir(), name+"-"+loaderVendor)
	}
	return filepath.Join(s.dir(), name+"-"+globalVendor)
}

// Get returns nil for a variable that does not exist.
func (s Store) Get(name string) ([]byte, error) {
	data, err := os.ReadFile(s.File(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data[min(len(attributes), len(data)):], err
}

// Text returns a variable that holds ASCII text in UTF-16. It is "" if the variable cannot be read.
func (s Store) Text(name string) string {
	value, _ := s.Get(name)
	return strings.ReplaceAll(string(value), "\x00", "")
}

// Set skips a write that would change nothing, to spare the firmware's flash memory.
func (s Store) Set(name string, value []byte) error {
	if old, err := s.Get(name); err == nil && bytes.Equal(old, value) {
		return nil
	}
	return os.WriteFile(s.File(name), append([]byte(attributes), value...), 0o644)
}
