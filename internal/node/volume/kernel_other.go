//go:build !linux

package volume

import "errors"

func (linux) mount(string, string) error { return errors.ErrUnsupported }
func (linux) grow(string, string) error  { return errors.ErrUnsupported }
func (linux) bind(string, string) error  { return errors.ErrUnsupported }
func (linux) unmount(string) error       { return errors.ErrUnsupported }
func (linux) sync(string) error          { return errors.ErrUnsupported }
