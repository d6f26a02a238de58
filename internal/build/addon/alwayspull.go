package addon

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/airgap"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/profile"
)

// alwaysPull matches the plugin in the API server's arguments, joined by commas. The server takes _ for - in a flag's
// name, and RKE2 takes flag+=value to add to its own value.
var alwaysPull = regexp.MustCompile(`(^|,)\s*-*(enable[-_]admission[-_]plugins|admission[-_]control)\+?=["']?(\s*\w*\s*,)*\s*AlwaysPullImages\b`)

// checkAlwaysPull finds the admission plugin that sets the pull policy of every pod to Always.
func checkAlwaysPull(prof *profile.Profile, site airgap.Site, rendered []Rendered) []profile.Finding {
	setIn := enablesAlwaysPull(prof)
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

// enablesAlwaysPull names the setting or the file that turns the plugin on, or returns "".
func enablesAlwaysPull(prof *profile.Profile) string {
	keys := []string{"kube-apiserver-arg", "kube-apiserver-arg+"}
	for _, key := range keys {
		if alwaysPull.MatchString(prof.RKE2.Config[key].Text()) {
			return "rke2.config." + key
		}
	}
	for _, file := range prof.Files {
		settings := dropInSettings(file)
		for _, key := range keys {
			args, isList := settings[key].([]any)
			if !isList {
				args = []any{settings[key]}
			}
			if slices.ContainsFunc(args, func(arg any) bool { return alwaysPull.MatchString(fmt.Sprint(arg)) }) {
				return fmt.Sprintf("%s in the file %s", key, file.Path)
			}
		}
	}
	return ""
}

// dropInSettings returns the settings in a file that RKE2 reads as configuration. Other checks report a file that
// cannot be read.
func dropInSettings(file profile.File) kube.Fields {
	if path.Dir(file.Path) != "/etc/rancher/rke2/config.yaml.d" || !slices.Contains([]string{".yaml", ".yml"}, path.Ext(file.Path)) {
		return nil
	}
	var read []byte
	if file.From != nil {
		read, _ = os.ReadFile(file.From.Host)
	}
	documents, _ := kube.Documents(file.Path, []byte(cmp.Or(file.Content, string(read))))
	if len(documents) == 0 {
		return nil
	}
	settings, _ := documents[0].Value.(kube.Fields)
	return settings
}
