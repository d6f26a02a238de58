package stream

import (
	"errors"
	"os"
)

// setDirect fails, since macOS has no O_DIRECT.
func setDirect(*os.File, bool) error { return errors.ErrUnsupported }
