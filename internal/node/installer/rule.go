package installer

import (
	"fmt"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// imageMismatch says why the image would not boot from the device, or "" if it would.
func imageMismatch(plan bootspec.Plan, d drive.Drive) string {
	switch {
	case d.Size < plan.Size:
		return fmt.Sprintf("is too small for the image, which needs %s (%d bytes)", bytesize.Size(plan.Size), plan.Size)
	case d.SectorSize != plan.SectorSize:
		return fmt.Sprintf("has sectors of %d bytes, and the image was built for %d; build with os.sectorSize: %[1]d", d.SectorSize, plan.SectorSize)
	}
	return ""
}
