package kmod

import (
	"strings"
	"testing"
)

func FuzzOptions(f *testing.F) {
	f.Add("a b nvme.x=1")
	f.Add("\nmodprobe.blacklist=nvme")
	f.Fuzz(func(t *testing.T, value string) {
		quoted := `"` + strings.ReplaceAll(strings.ToValidUTF8(value, ""), `"`, "") + `"`
		l := Loader{args: split("other.a=" + quoted + " dm-mod.b=" + quoted + " dm_mod.c\n")}
		if got := l.options("dm_mod"); got != "b="+quoted+" c" || l.options("nvme") != "" || l.blacklisted("nvme") {
			t.Errorf("%s does not stay a value: %q", quoted, l.args)
		}
	})
}
