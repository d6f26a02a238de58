package profile

import (
	"strings"

	"github.com/bundler/bundler/internal/spec/imageref"
)

func readImages(v value) Images {
	excluded := each(v.Get("exclude"), func(item value) string {
		if strings.Contains(item.Text(), "*") {
			return item.Text()
		}
		return imageName(item)
	})
	return Images{Include: sortedSet(each(v.Get("include"), imageName)), Exclude: sortedSet(excluded)}
}

// imageName fully qualifies a reference as containerd does, but adds no default tag.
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
