package chart

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

var (
	placeholder  = regexp.MustCompile(`%%[A-Z][A-Z0-9_]*%%`)
	metadataFile = regexp.MustCompile(anyChart + `(?:Chart|requirements)\.yaml$`)
	// Lines are matched as text, because an unquoted placeholder is not YAML.
	metadataLine = regexp.MustCompile(`(?m)^[ \t-]*(name|version|appVersion|repository):([^#\n]*)`)
	imageKey     = regexp.MustCompile(`(?i)image|(?:repo|repository|registry|tag|version)$`)
	imageShape   = regexp.MustCompile(`^[\w.%-]+(?::\d+)?(?:/[\w.%-]+)+[:@][\w.%+:@-]+$`)
)

func checkMetadataPlaceholders(content files) error {
	var found []string
	for _, name := range content.names() {
		if !metadataFile.MatchString(name) {
			continue
		}
		for _, line := range metadataLine.FindAllStringSubmatch(string(content[name]), -1) {
			if left := placeholder.FindAllString(line[2], -1); left != nil {
				found = append(found, fmt.Sprintf("%s in the %s of %s", strings.Join(left, " and "), line[1], name))
			}
		}
	}
	if found != nil {
		return failure.Input.Errorf("a build service's placeholders are left: %s; use the published chart, or fill them in", strings.Join(found, ", "))
	}
	return nil
}

// valuePlaceholders lists the %%NAME%% placeholders in values that look like an image or a version.
func valuePlaceholders(key string, value any) (found []string) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			found = append(found, valuePlaceholders(strings.TrimPrefix(key+"."+name, "."), value[name])...)
		}
	case []any:
		for i, item := range value {
			found = append(found, valuePlaceholders(fmt.Sprintf("%s[%d]", key, i), item)...)
		}
	case string:
		left := placeholder.FindAllString(value, -1)
		if left != nil && !strings.ContainsAny(value, " \n") && (imageKey.MatchString(key) || imageShape.MatchString(value)) {
			found = append(found, strings.Join(left, " and ")+" in "+key)
		}
	}
	return found
}
