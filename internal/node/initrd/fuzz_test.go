package initrd

import (
	"slices"
	"testing"
)

func FuzzAccountMerge(f *testing.F) {
	f.Add([]byte("g:x:1:a,b\nold:x:2:\n"), []byte("g:x:1:b,l\n# mine\nold:x:2:\nl:x:3:"), []byte("g:x:1:a,n\nn:x:4:\n"))
	f.Fuzz(func(t *testing.T, base, local, next []byte) {
		was, mine, theirs := parseRows(base), parseRows(local), parseRows(next)
		for _, file := range accountFiles {
			merged, conflicts := file.merge(base, local, next)
			got := parseRows(merged)
			for _, rows := range []accountRows{was, mine, theirs, got} {
				for name := range rows {
					kept, taken := theirs[name] == was[name], mine[name] == was[name]
					if kept && got[name] != mine[name] || taken && got[name] != theirs[name] || (kept || taken) && slices.Contains(conflicts, name) {
						t.Errorf("%s: only one side changed %q, which is now %q; contested: %q", file.name, name, got[name], conflicts)
					}
					if mine[name] != "" && theirs[name] != "" && got[name] == "" {
						t.Errorf("%s: %q is lost", file.name, name)
					}
				}
			}
		}
	})
}
