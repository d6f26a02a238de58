package bootspec

import (
	"path"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/pkg/store"
)

func FuzzParseRoot(f *testing.F) {
	f.Add("quiet bundler.blocks=2 bundler.hash=" + strings.Repeat("a", 64) + "\n")
	f.Add(`a="b bundler.blocks=4294967297 "`)
	f.Fuzz(func(t *testing.T, line string) {
		want := Root{Blocks: 7, Hash: store.BlobOf(nil).Digest}
		if root, err := ParseRoot(line); err == nil {
			want = root
		}
		if got, err := ParseRoot(line + " " + strings.Join(want.KernelArgs(), " ")); err != nil || got != want || got.TreeOffset() <= 0 {
			t.Errorf("%+v reads back as %+v, %v", want, got, err)
		}
	})
}

func FuzzPersonal(f *testing.F) {
	f.Add([]byte("\ufeff" + `{"version":1,"node":"a","token":"b\"\n"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := DecodePersonal(data)
		if err != nil {
			return
		}
		if encoded, err := p.Encode(); err == nil {
			if again, err := DecodePersonal(encoded); err != nil || again != p || len(encoded) != PersonalSize {
				t.Errorf("%+v reads back from %d bytes as %+v, %v", p, len(encoded), again, err)
			}
		}
	})
}

func FuzzEscape(f *testing.F) {
	unitName := regexp.MustCompile(`^([\w:.-]|\\x[0-9a-f]{2})*$`)
	for _, seed := range []string{"opt/cni", ".my data/a-b.c", "a%n\n[Service]", `é\x2d"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, dir string) {
		dir = path.Clean("/" + dir)
		name := Escape(dir)
		again, err := strconv.Unquote(`"/` + strings.ReplaceAll(name, "-", "/") + `"`)
		if err != nil || again != dir || !unitName.MatchString(name) || strings.HasPrefix(name, ".") {
			t.Errorf("%q becomes %s, which stands for %q, %v", dir, name, again, err)
		}
	})
}
