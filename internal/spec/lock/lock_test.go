package lock_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// Users keep locks for years, so this file is never regenerated.
const golden = "../../../testdata/v1/lock/v1.lock"

func goldenText() string { return string(ocitest.Must(os.ReadFile(golden))) }

func TestVersion1OpensAndIsWrittenBackUnchanged(t *testing.T) {
	t.Parallel()
	locked, err := lock.Read(golden)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, input := range locked.Inputs() {
		names = append(names, input.Name())
	}
	want := []string{
		"rke2.linux-amd64.tar.gz", "rke2-images-core.linux-amd64.tar.zst", "cni-plugins-linux-amd64-v1.7.1.tgz", "helm.tar.gz",
		"rke2-images-core.linux-arm64.tar.zst", "public.key", "rke2-server-1.34.3~rke2r1-0.el9.aarch64.rpm",
	}
	if !slices.Equal(names, want) || len(locked.Pins()) != len(want)+2 {
		t.Errorf("got inputs %q and %d pins", names, len(locked.Pins()))
	}
	if locked.RKE2.Channel != "stable" || locked.RKE2.Version.String() != "v1.34.3+rke2r1" || locked.Inputs()[1].Size != 5e9 {
		t.Errorf("got %+v", locked)
	}

	path := filepath.Join(t.TempDir(), "edge.lock")
	if err := locked.Write(path); err != nil {
		t.Fatal(err)
	}
	if got := string(ocitest.Must(os.ReadFile(path))); got != goldenText() {
		t.Errorf("written back as:\n%s", got)
	}
}

func TestLockMeansTheSameHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	text, want := goldenText(), ocitest.Must(lock.Read(golden))
	for name, saved := range map[string]string{
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"BOM":              "\uFEFF" + text,
		"UTF-16":           ocitest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		"document start":   "---\n" + text,
		"no final newline": strings.TrimSpace(text),
	} {
		if got, err := lock.Decode(strings.NewReader(saved)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAwkwardTextSurvivesTheFile(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"1.30", "1e3", "010", "1:2-3", "12:30", "null", "~", "no", "a #b", "a: b", "*a", "? a", "é", "it's", `a\b`, " a", "a\tb", ".inf", "<<"} {
		locked := ocitest.Must(lock.Read(golden))
		pkg := &locked.Platforms[rke2.ARM64].RPM.Packages[0]
		pkg.Version, pkg.URL = text, "https://example.com/"+text
		got, err := lock.Decode(strings.NewReader(string(ocitest.Must(locked.Encode()))))
		if err != nil || !reflect.DeepEqual(got, locked) {
			t.Errorf("%q did not survive: %v", text, err)
		}
	}
}

func TestDamagedLockIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	text := goldenText()
	edit := func(from, to string) string { return strings.Replace(text, from, to, 1) }
	for name, c := range map[string]struct{ text, want string }{
		"conflict":            {edit("rke2:\n", "<<<<<<< HEAD\nrke2:\n=======\n>>>>>>> main\n"), "merge conflict"},
		"conflict at the top": {"<<<<<<< HEAD\n" + text, "merge conflict"},
		"unknown key":         {text + "charts: []\n", `"charts"`},
		"unknown inner key":   {edit("      - version: 1.7.1\n", "      - version: 1.7.1\n        mirror: x\n"), `"mirror"`},
		"repeated key":        {text + "rke2: {}\n", "rke2"},
		"second document":     {text + "---\n" + text, "second document"},
		"later format":        {edit("lock/v1", "lock/v2"), "bundler/lock/v2"},
		"empty":               {"", "apiVersion"},
		"short digest":        {edit("digest: sha256:", "digest: sha256:0"), "digest"},
		"no size":             {edit("      size: 40000000\n", ""), "rke2.linux-amd64.tar.gz"},
		"no release":          {edit("v1.34.3+rke2r1\n", "v1.34.3\n"), "no RKE2 release"},
		"too large":           {text + strings.Repeat("#", lock.MaxSize), "limit of 16"},
		"too deep":            {text + "x: " + strings.Repeat("[", 500) + strings.Repeat("]", 500), "nested"},
	} {
		path := filepath.Join(t.TempDir(), "edge.lock")
		if err := os.WriteFile(path, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := lock.Read(path)
		if !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %.300v, want %q", name, err, c.want)
		}
	}
}

func TestAbsentLockIsToldApart(t *testing.T) {
	t.Parallel()
	if _, err := lock.Read(filepath.Join(t.TempDir(), "edge.lock")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestLockLiesBesideItsProfileAndNeverReplacesIt(t *testing.T) {
	t.Parallel()
	for profile, want := range map[string]string{"a/edge.yaml": "a/edge.lock", "edge.YML": "edge.lock", "v1.34": "v1.34.lock", "edge.lock": "edge.lock.lock"} {
		if got := lock.PathFor(profile); got != want {
			t.Errorf("%s: got %s", profile, got)
		}
	}
}
