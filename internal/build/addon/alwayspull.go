package addon

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/build/addon/serverfiles"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// alwaysPull matches the plugin in the API server's arguments, joined by commas. The server takes _ for - in a flag's
// name, and RKE2 takes flag+=value to add to its own value.
var alwaysPull = regexp.MustCompile(`(^|,)\s*-*(enable[-_]admission[-_]plugins|admission[-_]control)\+?=["']?(\s*\w*\s*,)*\s*AlwaysPullImages\b`)

// checkAlwaysPull finds the admission plugin that sets the pull policy of every pod to Always.
func checkAlwaysPull(prof *profile.Profile, site airgap.Site, rendered []Rendered) []profile.Finding {
	var setIn string
	for _, server := range prof.APIServers() {
		setIn = cmp.Or(setIn, enablesAlwaysPull(server))
	}
	if setIn == "" {
		return nil
	}
	images := slices.Concat(prof.Images.Include, prof.Images.Listed())
	for _, a := range rendered {
		for _, image := range a.Images {
			if !image.Guessed {
				images = append(images, image.Ref)
			}
		}
	}
	var registries []string
	if prof.RKE2.Config.Last("system-default-registry") == "" {
		// RKE2's own charts have their images there.
		images = append(images, imageref.DockerHub+"/rancher/any")
	}
	for _, image := range images {
		if ref, err := imageref.Parse(image); err == nil && !site.Serves(image) && ref.Registry != prof.RKE2.Config.Last("system-default-registry") {
			registries = append(registries, ref.Registry)
		}
	}
	if len(registries) == 0 {
		return nil
	}
	slices.Sort(registries)
	return []profile.Finding{{
		Name: "pull-policy/AlwaysPullImages",
		Message: fmt.Sprintf("%s enables the admission plugin AlwaysPullImages, so every pod, RKE2's too, would ask a registry for an image that the node has; "+
			"remove the plugin, or give %s a mirror in rke2.registries", setIn, strings.Join(slices.Compact(registries), ", ")),
	}}
}

// enablesAlwaysPull names the setting or the file that turns the plugin on, or returns "". A later file may replace the
// arguments of an earlier one.
func enablesAlwaysPull(server profile.APIServer) (setIn string) {
	const key = "kube-apiserver-arg"
	config := rke2.Config{}
	lay := func(settings rke2.Config, source string) {
		serverfiles.Merge(config, settings)
		if !alwaysPull.MatchString(config[key].Text()) {
			setIn = ""
		} else if setIn == "" {
			setIn = key + " in " + source
		}
	}
	lay(server.RKE2.Config, server.Source())
	for _, dropIn := range serverfiles.DropIns(server.Profile) {
		lay(dropIn.Settings, "the file "+dropIn.Path)
	}
	return setIn
}
