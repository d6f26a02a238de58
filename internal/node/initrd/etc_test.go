package initrd

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/pkg/store"
)

const recordSample = "../../../testdata/v1/disk/root.json"

func TestAccountRowsMergeThreeWays(t *testing.T) {
	t.Parallel()
	group := accountFile{lists: []int{3}}
	for name, test := range map[string]struct {
		file                               accountFile
		base, local, next, want, conflicts string
	}{
		"untouched":         {group, "a:1", "a:1", "b:2", "b:2", ""},
		"added by each":     {group, "a:1", "a:1 l:2", "a:1 n:3", "a:1 l:2 n:3", ""},
		"removed by each":   {group, "a:1 b:2 c:3", "a:1 c:3", "a:1 b:2", "a:1", ""},
		"other columns":     {group, "a:1:1", "a:2:1", "a:1:2", "a:2:2", ""},
		"one column":        {group, "a:1:1", "a:2:1", "a:3:2", "a:2:2", "a"},
		"members":           {group, "g:x:1:a,b", "g:x:1:b,l", "g:x:1:a,n", "g:x:1:l,n", ""},
		"one name, two IDs": {group, "", "g:x:1:l", "g:x:2:n", "g:x:1:l,n", "g"},
		"edited, removed":   {group, "a:1 b:1", "a:2 b:1", "b:1", "a:2 b:1", "a"},
		"removed, edited":   {group, "a:1 b:1", "b:1", "a:2 b:1", "b:1", "a"},
		"ranges":            {accountFile{whole: true}, "a:1:1", "a:2:1", "a:1:2", "a:2:1", "a"},
		"several ranges":    {accountFile{whole: true}, "a:1:1", "a:1:1 #mine a:5:1", "a:1:1 n:9:1", "a:1:1 #mine a:5:1 n:9:1", ""},
	} {
		lines := func(rows string) []byte {
			return []byte(strings.TrimPrefix(strings.ReplaceAll(rows, " ", "\n")+"\n", "\n"))
		}
		got, conflicts := test.file.merge(lines(test.base), lines(test.local), lines(test.next))
		if !slices.Equal(got, lines(test.want)) || strings.Join(conflicts, " ") != test.conflicts {
			t.Errorf("%s: %q, contested %q", name, got, conflicts)
		}
	}
	if got, _ := group.merge([]byte("a:1\n"), []byte("a:1\nl:2"), []byte("a:1\nn:3")); string(got) != "a:1\nl:2\nn:3\n" {
		t.Errorf("with no last newline: %q", got)
	}
}

func TestHiddenPathsAreReadByVersion(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	if paths, err := ReadHidden(m.top); paths != nil || err != nil {
		t.Errorf("with no file: %q, %v", paths, err)
	}
	for text, want := range map[string][]string{`{"version":1,"paths":["/etc/motd"]}`: {"/etc/motd"}, `{"version":2}`: nil, `{`: nil} {
		m.write(HiddenFile, text)
		if paths, err := ReadHidden(m.top); !slices.Equal(paths, want) || (err == nil) != (want != nil) {
			t.Errorf("%s: %q, %v", text, paths, err)
		}
	}
}

func FuzzEtcRecord(f *testing.F) {
	sample, err := os.ReadFile(recordSample)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Add([]byte(`{"version":1,"etc":{"entries":{".":{"mode":16877},"/x":{"mode":1}}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		record, err := parseEtcRecord(data)
		if err != nil {
			return
		}
		mine := etcEntry{Mode: kindFile, Content: "no root has this"}
		upper := etcLayer{map[string]etcEntry{".": {Mode: kindDir}, "mine": mine}, map[string][]byte{}}
		plan := planSwitch(record, upper, store.BlobOf(nil).Digest, etcLayer{})
		plan.record.pruneHidden(upper)
		if slices.Contains(plan.dropped, "mine") && record.Etc.Entries["mine"].state() != mine.state() {
			t.Error("an edit is dropped")
		}
	})
}
