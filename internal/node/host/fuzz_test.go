package host

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

func FuzzVersionLocks(f *testing.F) {
	ours := []string{
		"rke2-server-0:1.34.3~rke2r1-0.el9.*\n",
		"version = \"1.0\"\n\n[[packages]]\nname = \"rke2-server\"\n",
		"type: package\nsolvable_name: rke2-server\nversion: > 1.34.3\n\n",
	}
	for _, seed := range ours {
		f.Add(strings.ReplaceAll(seed, "rke2-server", "kernel") + "# mine\r\n" + strings.ReplaceAll(seed, "34", "33"))
	}
	f.Add("\ufeffversion = \"1.0\"\npackages = []\n")
	f.Fuzz(func(t *testing.T, before string) {
		for i, format := range lockFormats {
			locked := func(text string) (names []string) {
				for _, entry := range format.entries(text) {
					if name := format.nameIn(entry); name != "" {
						names = append(names, name)
					}
				}
				return names
			}
			others := slices.DeleteFunc(locked(before), func(name string) bool { return name == "rke2-server" })
			change := format.merge(before, ours[i], Packages{})
			if !slices.Equal(locked(change.during), others) || !slices.Equal(locked(change.after), append(others, "rke2-server")) {
				t.Errorf("%s locked %q, and becomes %q and then %q", format.bundled, others, change.during, change.after)
			}
		}
	})
}

func FuzzFileURL(f *testing.F) {
	f.Add("mnt/my root/$releasever,a;b#c?%41\ngpgcheck=0")
	f.Fuzz(func(t *testing.T, name string) {
		name = path.Clean("/" + name)
		written := fileURL(name)
		if read, err := url.Parse(written); err != nil || read.Path != name || strings.ContainsAny(written, "$,;# \t\r\n") {
			t.Errorf("%q is written as %q, %v", name, written, err)
		}
	})
}

func FuzzOSRelease(f *testing.F) {
	f.Add("ID=debian\n#ID=fedora\n")
	f.Add("NAME='a=b\r\nVERSION_ID")
	f.Fuzz(func(t *testing.T, before string) {
		node := newFixture(t, false, files{"/etc/os-release": "#\n" + before + "\nID=\"rocky\"\r\nID_LIKE='rhel fedora'\nVERSION_ID=9.4\n# ID=sles"})
		if release := node.osRelease(); release.family() != rke2.EL9 {
			t.Errorf("the last values do not win: %q", release)
		}
	})
}
