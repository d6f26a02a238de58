package build_test

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/spec/profile"
)

// A rebuild compares profiles by their JSON, so a setting that JSON leaves out could change and leave a stale disk.
func TestEverySettingOfAProfileIsAnInputOfItsDisks(t *testing.T) {
	t.Parallel()
	// The lock records what comes of the last two.
	notSettings := []string{"Profile.Reads", "Profile.Sources", "Profile.root", "Profile.siteFiles", "Profile.warned", "Images.Verify", "Images.TrustedRoot"}
	seen := map[reflect.Type]bool{}
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		if seen[typ] || typ.Implements(reflect.TypeFor[json.Marshaler]()) || typ.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
			return
		}
		seen[typ] = true
		switch typ.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			walk(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				name := typ.Name() + "." + field.Name
				switch {
				case slices.Contains(notSettings, name):
				case !field.IsExported() || field.Tag.Get("json") == "-":
					t.Errorf("JSON leaves out %s", name)
				default:
					walk(field.Type)
				}
			}
		}
	}
	walk(reflect.TypeFor[profile.Profile]())
}
