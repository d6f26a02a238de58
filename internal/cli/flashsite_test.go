package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/dev/flashtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/pkg/sign"
)

func TestFlashChecksASiteAndSecretsAndPutsThemOnTheCopy(t *testing.T) {
	if testing.Short() {
		t.Skip("hashes a disk several times")
	}
	t.Chdir(t.TempDir())
	check := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	signer, other := ocitest.NewSigner(t), ocitest.NewSigner(t)
	table, _ := flashtest.Write(t, "edge.raw", flashtest.Options{Edit: flashtest.WithSites, Keys: []string{signer.PublicKey().ID()}})
	flashtest.Write(t, "plain.raw", flashtest.Options{})
	for _, name := range []string{"edge", "plain"} {
		raw, packed := ocitest.Must(os.Open(name+".raw")), ocitest.Must(os.Create(name+".qcow2"))
		check(qcow2.Write(t.Context(), packed, raw), raw.Close(), packed.Close())
		ocitest.Must(diskfile.Sign(t.Context(), packed.Name(), ocitest.Must(diskfile.Hash(t.Context(), packed.Name(), nil)), []*sign.Signer{signer}))
	}
	for name, content := range map[string][]byte{
		"a.pub": signer.PublicKey().PEM(), "b.pub": other.PublicKey().PEM(),
		"berlin.site": ocitest.Must(flashtest.Site(t, signer, "berlin", 1).Encode()),
		"forged.site": ocitest.Must(flashtest.Site(t, other, "berlin", 1).Encode()),
		"other.site":  ocitest.Must(flashtest.Site(t, signer, "berlin", 1, func(s *site.Site) { s.Profile = "other" }).Encode()),
		"all/licence": []byte("licence-content"), "all/backup": []byte("backup-content"), "agent/licence": []byte("licence-content"),
		"more/licence": []byte("licence-content"), "more/typo": []byte("typo-content"),
	} {
		check(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, content, 0o600))
	}
	run := func(code int, line, want string) []byte {
		t.Helper()
		var out, said bytes.Buffer
		got := Main(t.Context(), strings.Fields("flash --key a.pub "+line), strings.NewReader(""), io.MultiWriter(&out, &said), &said)
		if got != code || !strings.Contains(said.String(), want) || strings.Contains(said.String(), "-content") {
			t.Fatalf("%s: exit %d, want %d and %q:\n%s", line, got, code, want, &said)
		}
		return out.Bytes()
	}
	run(3, "edge.qcow2 new.raw --site forged.site --secrets all", "no valid signature")
	run(3, "edge.qcow2 new.raw --site forged.site --secrets all --key b.pub", "first boot would refuse")
	run(2, "plain.qcow2 new.raw --site berlin.site", "built without sites")
	run(2, "plain.qcow2 new.raw --secrets agent", "declares no secrets")
	run(2, "edge.qcow2 all/licence --site berlin.site --secrets all --yes", "the same file")
	for flags, want := range map[string]string{
		"--secrets all":                                            "needs a site file",
		"--spare --node w1":                                        "pass --site too",
		"--site other.site --secrets all":                          "for the profile other",
		"--site berlin.site --secrets all --node s1":               `has no node "s1"`,
		"--site berlin.site --secrets all --node w1 --role server": "leave out --role",
		"--site berlin.site --secrets all --node edge --join":      "knows of none",
		"--site berlin.site --node w1":                             "the secret licence is missing",
		"--site berlin.site --secrets agent":                       "the secret backup is missing",
		"--site berlin.site --secrets more --node w1 --spare":      `no secret named "typo"`,
	} {
		run(2, "edge.qcow2 new.raw "+flags, want)
	}
	if userfile.Exists("new.raw") {
		t.Fatal("a refused flash wrote something")
	}

	// Each goes over the one before, whose secrets must not be left behind.
	for _, c := range []struct {
		flags, site string
		secrets     []string
	}{
		{"--site berlin.site --secrets all", "berlin", []string{"backup", "licence"}},
		{"--site berlin.site --secrets all --node w1", "berlin", []string{"licence"}},
		{"--site berlin.site --secrets agent --role agent", "berlin", []string{"licence"}},
		{"--site berlin.site --node edge --spare", "berlin", nil},
		{"--spare", "", nil},
	} {
		var result flashed
		check(json.Unmarshal(run(0, "edge.qcow2 new.raw --yes --json "+c.flags, ""), &result))
		copied := ocitest.Must(os.Open("new.raw"))
		supplies := ocitest.Must(diskfile.ReadSupplies(table.Partitions[bootspec.ESP].Reader(copied)))
		file, names := ocitest.Must(supplies.Site()), slices.Sorted(maps.Keys(ocitest.Must(supplies.Secrets())))
		if !slices.Equal(names, c.secrets) || !slices.Equal(result.Secrets, c.secrets) || bytes.Count(supplies, []byte("-content")) != len(names) {
			t.Errorf("%s: the copy has the secrets %q, and the result is %+v", c.flags, names, result)
		}
		if (file == nil) != (c.site == "") || file != nil && *file.Summary() != *result.Site || ocitest.Must(copied.Stat()).Mode() != 0o600 {
			t.Errorf("%s: the copy has the site %v, or another mode than 0600", c.flags, file.Summary())
		}
		check(copied.Close())
	}
}
