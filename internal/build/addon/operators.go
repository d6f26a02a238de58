package addon

import (
	"github.com/bundler/bundler/internal/spec/profile"
)

// addOperatorImages is where the images that operators derive will be added. It adds none yet.
func addOperatorImages(prof *profile.Profile, rendered []Rendered) {}
