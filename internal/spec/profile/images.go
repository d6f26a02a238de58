package profile

import (
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/imageref"
)

func readImages(v value) Images {
	var images Images
	for _, item := range v.Get("include").Items() {
		images.Include = append(images.Include, imageName(item))
	}
	for _, item := range v.Get("exclude").Items() {
		if strings.Contains(item.Text(), "*") {
			images.Exclude = append(images.Exclude, item.Text())
		} else {
			images.Exclude = append(images.Exclude, imageName(item))
		}
	}
	slices.Sort(images.Include)
	slices.Sort(images.Exclude)
	images.Include, images.Exclude = slices.Compact(images.Include), slices.Compact(images.Exclude)
	return images
}

// imageName completes a reference as containerd does, but adds no tag.
func imageName(v value) string {
	if !v.IsSet() {
		return ""
	}
	if found := placeholder.FindString(v.Text()); found != "" {
		v.Errorf("%s is a placeholder that a build service fills in; give the published name", found)
	}
	ref, err := imageref.Parse(v.Text())
	if err != nil {
		v.Errorf("%v", err)
		return ""
	}
	return ref.String()
}
