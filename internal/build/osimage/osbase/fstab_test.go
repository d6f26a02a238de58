package osbase

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fstree"
)

func FuzzFstab(f *testing.F) {
	f.Add("UUID=1 / ext4 defaults 0 1\r\n # a b\n\ntmpfs /tmp tmpfs\n/dev/sdb /data xfs nofail\n/swap none swap")
	f.Fuzz(func(t *testing.T, table string) {
		base := Base{Root: fstree.Dir(0o755)}
		if err := base.Root.Put("/etc/fstab", fstree.File(0o644, []byte(table))); err != nil {
			t.Fatal(err)
		}
		dropped := ocitest.Must(base.pruneFstab())
		dropped = append(dropped, base.DroppedVolumes...)
		pruned := strings.Split(string(ocitest.Must(base.Root.ReadFile("/etc/fstab"))), "\n")
		changed := 0
		for i, line := range strings.Split(table, "\n") {
			if pruned[i] == "# "+line {
				changed++
			} else if pruned[i] != line {
				t.Errorf("%q became %q", line, pruned[i])
			}
		}
		if again := ocitest.Must(base.pruneFstab()); changed != len(dropped) || again != nil {
			t.Errorf("%d lines were left out, with the warnings %q, and then %q", changed, dropped, again)
		}
	})
}
