package profile

import (
	"strings"

	"github.com/bundler/bundler/internal/spec/imageref"
)

// Images adds to and removes from the images that are discovered in add-ons.
type Images struct {
	Include []string // fully qualified
	Exclude []string // the same, except that * stands for any text
}

var imagesShape = object("images", "Adds to or removes from the images that bundler finds in add-ons.",
	texts("include", "Images to bundle although no add-on names them."),
	texts("exclude", "Images to leave out. A name without a tag matches every tag; * matches any text."),
)

func (l *loader) images(v value) Images {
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
