package secretspec

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

var (
	// imageName matches a key that holds an image or a map of its parts, and imagePart the keys of those parts.
	imageName = regexp.MustCompile(`(?i)images?$`)
	imagePart = regexp.MustCompile(`(?i)^(registry|repo|repository|name|image|tag|version|digest|sha|sha256)$`)
	// imageSetting matches a key that names a part of an image by itself.
	imageSetting = regexp.MustCompile(`(?i)(image_?(registry|repo|repository|name|tag|version|digest)|^systemDefaultRegistry)$`)
	// loginKey matches the keys under which charts keep the login for a registry.
	loginKey = regexp.MustCompile(`(?i)secret|credential|auth|login`)
	// picture matches the address of an image for a web page, such as a logo.
	picture = regexp.MustCompile(`^(https?://|data:|/)`)
)

// ImageKey returns the last keys of a value that chooses an image by the conventions of charts, such as "image.tag", or
// "" if there is none. It returns only words that it knows, since in a file that is mistyped a key may be a secret.
func ImageKey(values map[string]any) string { return imageKey(values, "") }

// imageKey searches a value. owner is the key of the image whose parts the value may hold, or "".
func imageKey(value any, owner string) string {
	items, _ := value.([]any)
	for _, item := range items {
		if found := imageKey(item, owner); found != "" {
			return found
		}
	}
	fields, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		inner, innerOwner := fields[key], owner
		_, isMap := inner.(map[string]any)
		_, isList := inner.([]any)
		_, isSwitch := inner.(bool)
		text, _ := inner.(string)
		switch {
		case loginKey.MatchString(key) && (owner != "" || strings.Contains(strings.ToLower(key), "image")):
			continue
		case imageName.MatchString(key) && (isMap || isList):
			innerOwner = imageName.FindString(key)
		case isMap, isList, isSwitch, inner == nil, inner == "":
		case owner != "" && imagePart.MatchString(key):
			return owner + "." + key
		case imageName.MatchString(key) && !picture.MatchString(text):
			return imageName.FindString(key)
		case imageSetting.MatchString(key):
			return imageSetting.FindString(key)
		case strings.HasSuffix(strings.ToLower(key), "pullpolicy") && inner == "Always":
			return "pullPolicy"
		}
		if found := imageKey(inner, innerOwner); found != "" {
			return found
		}
	}
	return ""
}
