package site

import (
	"testing"

	"github.com/bundler/bundler/pkg/store"
)

func TestOnlyAFileThatIsKnownToBeOlderIsRefused(t *testing.T) {
	t.Parallel()
	history := []store.Digest{"first", "second", "third"}
	for name, c := range map[string]struct {
		revision int
		digest   store.Digest
		refused  bool
	}{
		"a lower revision":                    {1, "unseen", true},
		"a higher revision that the node had": {3, "first", false},
		"the same file":                       {2, "second", false},
		"the same revision with new content":  {2, "unseen", false},
		"the same revision from before":       {2, "first", true},
		"the same revision after a rollback":  {2, "third", false},
	} {
		file := File{Site: Site{Name: "berlin", Revision: c.revision}, Digest: c.digest}
		if err := file.CheckAge(Summary{Name: "berlin", Revision: 2, Digest: "second"}, history); (err != nil) != c.refused {
			t.Errorf("%s: %v", name, err)
		}
	}
}
