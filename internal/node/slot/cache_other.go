//go:build !linux

package slot

import "errors"

func (device) uncache() error { return errors.ErrUnsupported }
