package fetch

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
)

func save(t *testing.T, path string, data []byte) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data, 0o644))
}

func TestTheLongestPrefixWinsAtAPathBoundary(t *testing.T) {
	t.Parallel()
	var flags []Mirror
	for _, flag := range []string{
		"*=https://all.test/m/", "https://a.test/rancher/rke2/=https://deep.test", "https://a.test=https://overridden.test",
		"https://a.test/ = https://u:p=q@host.test/gh//", "https://a.test/v1+r1=file:///srv/r1",
	} {
		flags = append(flags, must(ParseMirror(flag)))
	}
	mirrors := must(compileMirrors(flags))
	for from, want := range map[string]string{
		"https://a.test/rancher/rke2/v1%2Br1/x":  "https://deep.test/v1%2Br1/x",
		"https://A.test:443/rancher/rke2":        "https://deep.test",
		"https://a.test/rancher/rke2-selinux/x/": "https://u:p=q@host.test/gh/rancher/rke2-selinux/x/",
		"https://a.test/v1%2Br1/x":               "file:///srv/r1/x",
		"https://me:mine@a.test.org/x?v=1":       "https://all.test/m/a.test.org/x?v=1",
		"http://a.test:8080/../%2e%2e/x":         "https://all.test/m/a.test:8080/x",
	} {
		if got := mirrorOf(mirrors, must(url.Parse(from))); got.String() != want {
			t.Errorf("%s: got %s, want %s", from, got, want)
		}
	}
}

func TestBadMirrorsAreRefusedWithoutTheirSecrets(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"https://u:secret@m.test":         "FROM=TO",
		"https://u:secret=x@m.test":       "FROM",
		"github.com=https://m.test":       "FROM must start with https://",
		"*=u:secret@m.test":               "TO must start with https://",
		"*=/srv/mirror":                   "file://",
		"*=file://mirror/x":               "three slashes",
		"*=https://u:secret%zz@m.test":    "percent-encoded",
		"*=https://u:1/secret@m.test":     "%2F",
		"*=https://m.test/?token=secret":  "cannot hold ?",
		"https://u:secret@a.test=https:/": "no host",
	} {
		_, err := ParseMirror(flag)
		wantError(t, err, failure.Input, want)
	}
	_, err := New(nil, Options{Mirrors: []Mirror{{"*", ""}}})
	wantError(t, err, failure.Input)
}

func TestADirectoryIsAMirrorEvenOffline(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "usb stick")
	save(t, dir+"/a.test/v1+r1/plus", []byte("plus"))
	save(t, dir+"/a.test/v2%2Br1/escaped", []byte("escaped"))
	save(t, dir+"/../outside", []byte("outside"))
	f := newFetcher(t, t.TempDir(), Options{Offline: true, Mirrors: []Mirror{{"*", "file://" + dir}}})

	fetched(t, f, Item{URL: "https://a.test/v1%2Br1/plus"}, []byte("plus"))
	fetched(t, f, Item{URL: "https://a.test/v2%2Br1/escaped"}, []byte("escaped"))
	if size := must(f.Size(t.Context(), Item{URL: "https://a.test/v1+r1/plus"})); size != 4 {
		t.Errorf("size %d", size)
	}
	for _, path := range []string{"a.test/none", "a.test/v1+r1", "a.test/v1+r1/plus/x", "a.test/../../outside"} {
		_, err := f.Get(t.Context(), Item{URL: "https://" + path})
		wantError(t, err, ErrNotFound, dir, "mirror")
	}
	for _, path := range []string{"a.test/..%2F..%2Foutside", "../outside"} {
		_, err := f.Get(t.Context(), Item{URL: "https://" + path})
		wantError(t, err, failure.Input, "out of the mirror")
	}
}

func FuzzParseMirror(f *testing.F) {
	f.Add("https://a.test/x=https://u:p@m.test/y", "https://a.test/x/%2B")
	f.Fuzz(func(t *testing.T, flag, address string) {
		m, err := ParseMirror(flag)
		u, urlErr := parseURL(address)
		if err != nil || urlErr != nil {
			return
		}
		mirrors := must(compileMirrors([]Mirror{m}))
		to := mirrors[0].to
		if got := mirrorOf(mirrors, u); got != nil && (origin(got) != origin(to) || !strings.HasPrefix(got.Path, strings.TrimRight(to.Path, "/"))) {
			t.Errorf("%s leaves %s for %s", u, to, got)
		}
	})
}
