package flash

import (
	"os"
	"reflect"
	"strings"
	"testing"
)

func FuzzMountTable(f *testing.F) {
	// As the kernel writes a path.
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	for _, seed := range []string{"my disk", `a\040`, "a\nb", "a\u00a0b\u3000c", "a\rb"} {
		f.Add(seed)
	}
	top := system(f.TempDir())
	f.Fuzz(func(t *testing.T, dir string) {
		check(t, os.WriteFile(top.path("mounts"), []byte("8:1 /"+escape.Replace(dir)+"\t\text4\n\n"), 0o600))
		if rows, err := top.table("mounts"); err != nil || !reflect.DeepEqual(rows, [][]string{{"8:1", "/" + dir, "ext4"}}) {
			t.Errorf("%q is read as %q, %v", dir, rows, err)
		}
	})
}
