package oci

import "errors"

// syncFilesystem fails, since macOS has no syncfs.
func syncFilesystem(string) error { return errors.ErrUnsupported }
