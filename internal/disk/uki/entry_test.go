package uki

import "testing"

func TestANameSaysWhetherItsRootIsOnTrial(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]struct {
		standing Standing
		boots    int
		spent    string
	}{
		"bundler-7.efi":        {Good, 0, "bundler-7+0-2.efi"},
		"bundler-7+2.efi":      {OnTrial, 0, "bundler-7+0-2.efi"},
		"bundler-7+0-5.efi":    {OnTrial, 5, "bundler-7+0-5.efi"},
		"bundler-7+2-1001.efi": {Good, 1, "bundler-7+0-1003.efi"},
		"bundler-7+3-2000.efi": {Needed, 0, "bundler-7+0-2003.efi"},
	} {
		e, ours := ParseEntry(name)
		if !ours || e.Path() != EntryDir+"/"+name || e.Standing() != want.standing || e.Boots() != want.boots || e.Spent().Path() != EntryDir+"/"+want.spent {
			t.Errorf("%s gives %+v, which is spent as %s", name, e, e.Spent().Path())
		}
	}
}
