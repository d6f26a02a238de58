package cli

import (
	"fmt"

	"github.com/bundler/bundler/internal/base/failure"
)

// adviseOnSpace explains a full disk, which may look roomy once the unfinished files have been removed.
func adviseOnSpace(dir string, err error) error {
	if !failure.NoSpace(err) {
		return err
	}
	return fmt.Errorf("%w\nwhat %s holds is kept until its replacement is whole; free some space, or choose another folder", err, dir)
}
