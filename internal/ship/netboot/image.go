package netboot

import (
	"errors"
	"io"
	"io/fs"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build/secret"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// CheckImage refuses an image that would not install over the network, and a copy that flash has given anything.
func CheckImage(image *flash.Image, contents diskfile.Contents) error {
	if image.Table != nil {
		return failure.Input.Errorf("it is a disk, and not an installer; name the ISO from `bundler build --format iso`")
	}
	if err := checkUnflashed(image.ESP()); err != nil {
		return failure.Input.Mark(err)
	}
	switch {
	case contents.Netboot == nil:
		return failure.Input.Errorf("it is from an earlier bundler, whose installer lacks the drivers for the firmware's RAM disk; build it again")
	case !contents.Netboot.RAMDisk:
		return failure.Input.Errorf("its kernel lacks the modules nfit and nd_pmem, so the installer would not find the firmware's RAM disk; build it from a base whose kernel has them")
	}
	return nil
}

func checkUnflashed(esp io.ReaderAt) error {
	personal, err := diskfile.ReadPersonal(esp)
	if err != nil {
		return err
	}
	supplies, err := diskfile.ReadSupplies(esp)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	switch {
	case personal.HasSecrets() || supplies.HasSecrets():
		return errors.New("it holds a token, a secret, a password or a recovery key, which anyone on the network could read; name the ISO that the build wrote")
	case personal != bootspec.Personal{Version: personal.Version} || slices.ContainsFunc(supplies, func(b byte) bool { return b != 0 }):
		return errors.New("it is a copy that flash made for one node or site; name the ISO that the build wrote, and pass any site file with --site")
	}
	return nil
}

// coversToken matches the finding for a token among RKE2's settings, and each broader waiver that would accept it.
var coversToken = regexp.MustCompile(`^secret(/site)?(/cluster(/nodes)?|(/rke2|/cluster/nodes/[^/]+)(/config(/(agent-)?token)?)?)?$`)

// CheckWaivers refuses an image or a site file that may hold a secret because its profile waived the check for them.
// file may be nil. harmless names the findings that the user knows to be no secrets.
func CheckWaivers(contents diskfile.Contents, file *site.File, harmless []string) error {
	found := slices.Clone(contents.Netboot.Waivers)
	if file != nil {
		inSite, err := secret.InSiteFile(&file.Site)
		if err != nil {
			return failure.Input.Mark(err)
		}
		found = append(found, inSite...)
	}
	if i := slices.IndexFunc(found, coversToken.MatchString); i >= 0 {
		return failure.Input.Errorf("%s lets it carry the cluster's token, which anyone on the network could read; remove any token from the profile and the site, waive only other findings, and build again", found[i])
	}
	found = slices.DeleteFunc(found, func(name string) bool { return slices.Contains(harmless, name) })
	if len(found) > 0 {
		return failure.Input.Errorf("a waiver let it carry %s, which anyone on the network could read; declare each under secrets and build again, or pass --not-secret NAME for one that is no secret", words.List(found))
	}
	return nil
}
