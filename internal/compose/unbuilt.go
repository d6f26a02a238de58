package compose

import (
	"errors"

	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/profile"
)

// refuseUnbuilt keeps a bundle from silently lacking what its profile asks for.
func refuseUnbuilt(prof *profile.Profile) error {
	var errs []error
	refuse := func(asked bool, keys string) {
		if asked {
			errs = append(errs, failure.Input.Errorf("%s: this bundler cannot build %s", prof.Path, keys))
		}
	}
	if rpm := prof.RPM; rpm != nil {
		refuse(len(rpm.Repos)+len(rpm.Packages)+len(rpm.Local) > 0, "rpm.repos or rpm.packages")
	}
	return errors.Join(errs...)
}
