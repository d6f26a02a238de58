package site_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

func sampleSite() site.Site {
	return site.Site{
		Profile: "edge", Name: "berlin", Revision: 2,
		Cluster: inventory.Inventory{Server: "10.1.0.10", Nodes: []inventory.Node{{Name: "a", Role: rke2.Server}}},
		Addons:  map[string]site.Addon{"app": {Values: json.RawMessage(`{"motd": "<Köln> \/ \"a\"\r\n", "n": 9007199254740993}`)}},
		Files:   []site.NodeFile{{Path: rke2.RegistriesFile, Text: "mirrors: {}\n"}},
	}
}

func signedBytes(t testing.TB, s site.Site, signers ...*sign.Signer) []byte {
	t.Helper()
	f := ocitest.Must(site.New(s))
	if err := f.Sign(t.Context(), signers); err != nil {
		t.Fatal(err)
	}
	return ocitest.Must(f.Encode())
}

func saved(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestACopyInAnyEncodingOrIndentationVerifies(t *testing.T) {
	t.Parallel()
	signer := ocitest.NewSigner(t)
	data := signedBytes(t, sampleSite(), signer)
	var compact, wide bytes.Buffer
	if err := errors.Join(json.Compact(&compact, data), json.Indent(&wide, data, "", "\t\t")); err != nil {
		t.Fatal(err)
	}
	crlf := bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
	for name, copied := range map[string][]byte{
		"as written": data, "CRLF": crlf, "BOM": append([]byte("\ufeff"), data...), "compact": compact.Bytes(), "tabs": wide.Bytes(),
		"UTF-16LE":                      ocitest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)),
		"UTF-16BE":                      ocitest.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(data)),
		"escaped as jq or Python would": []byte(strings.NewReplacer(`\u003c`, "<", "ö", `\u00f6`, "/", `\/`).Replace(string(data))),
	} {
		path := saved(t, "attachment.txt", copied)
		f, err := site.Read(path)
		if err == nil {
			_, err = f.Verify([]*sign.PublicKey{signer.PublicKey()})
		}
		if err != nil || !bytes.Equal(ocitest.Must(f.Encode()), data) || !site.Is(path) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAnyChangedByteIsDamageUnlessItChangesNothing(t *testing.T) {
	t.Parallel()
	data := signedBytes(t, sampleSite(), ocitest.NewSigner(t))
	random := rand.New(rand.NewPCG(1, 2))
	for i := range data {
		changed := bytes.Clone(data)
		changed[i] ^= 1 << random.IntN(8)
		f, err := site.Decode(changed)
		if err == nil && !bytes.Equal(ocitest.Must(f.Encode()), data) || err != nil && !errors.Is(err, failure.Verification) {
			t.Errorf("byte %d, %q to %q: %v", i, data[i], changed[i], err)
		}
	}
	for _, damaged := range [][]byte{
		nil, data[:5], data[:len(data)/2], data[:len(data)-2], make([]byte, len(data)), append(bytes.Clone(data), data...),
		bytes.Replace(data, []byte(`"sum"`), []byte(`"Sum"`), 1), bytes.Replace(data, []byte(".v1+"), []byte(".v2+"), 1),
		bytes.Replace(data, []byte(`"site":`), []byte(`"site": {}, "site":`), 1),
	} {
		_, err := site.Read(saved(t, "berlin.site", damaged))
		expect.Error(t, err, failure.Verification, "berlin.site", "damaged")
	}
}

func TestOnlyATrustedSignatureOfThisContentVerifies(t *testing.T) {
	t.Parallel()
	a, b := ocitest.NewSigner(t), ocitest.NewSigner(t)
	trusted := []*sign.PublicKey{a.PublicKey()}
	for _, signers := range [][]*sign.Signer{nil, {b}} {
		_, err := ocitest.Must(site.Decode(signedBytes(t, sampleSite(), signers...))).Verify(trusted)
		expect.Error(t, err, failure.Verification, "berlin", a.PublicKey().ID())
	}
	f := ocitest.Must(site.Decode(signedBytes(t, sampleSite(), b, a, b)))
	if key, err := f.Verify(trusted); err != nil || key != trusted[0] || len(f.ClaimedKeyIDs()) != 2 {
		t.Errorf("got %v, %v and the signatures %v", key, err, f.ClaimedKeyIDs())
	}
}

func TestContentThatNoBuildWritesIsRefused(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*site.Site){
		`"../x" is not a name`:       func(s *site.Site) { s.Name = "../x" },
		`"" is not a name`:           func(s *site.Site) { s.Profile = "" },
		`"a/b" is not a name`:        func(s *site.Site) { s.Addons["a/b"] = site.Addon{} },
		"negative":                   func(s *site.Site) { s.Revision = -1 },
		"not a map":                  func(s *site.Site) { s.Addons["app"] = site.Addon{Values: json.RawMessage("[]")} },
		"not a role":                 func(s *site.Site) { s.Role = "master" },
		"not a node's name":          func(s *site.Site) { s.Cluster.Nodes[0].Name = "a b" },
		`cannot replace "/etc/motd"`: func(s *site.Site) { s.Files[0].Path = "/etc/motd" },
	} {
		s := sampleSite()
		change(&s)
		_, err := site.Decode(signedBytes(t, s))
		expect.Error(t, err, failure.Verification, want)
	}
}

func TestOtherFilesAreToldFromSiteFiles(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, text, want string
		is               bool
	}{
		{"berlin.yaml", "# Berlin\napiVersion: bundler/site/v1\n", "a site's YAML", true},
		{"berlin.site", "apiVersion: bundler/site/v1\n", "a site's YAML", true},
		{"next.site", `{"mediaType": "application/vnd.bundler.site.v2+json", "parts": [], "sum": "sha256:00"}`, "a newer one", true},
		{"edge.yaml", "apiVersion: bundler/v1\n", "not a site file", false},
		{"index.json", `{"mediaType": "application/vnd.oci.image.index.v1+json", "signatures": []}`, "not a site file", false},
		{"edge.tar", strings.Repeat("\x00", 257) + "ustar\napiVersion: bundler/site/v1", "not a site file", false},
	} {
		path := saved(t, c.name, []byte(c.text))
		_, err := site.Read(path)
		expect.Error(t, err, failure.Input, c.want)
		if site.Is(path) != c.is {
			t.Errorf("%s: Is gives %v", c.name, !c.is)
		}
	}
}

func TestAFilePastTheLimitIsNotWritten(t *testing.T) {
	t.Parallel()
	s := sampleSite()
	s.Files[0].Text = strings.Repeat("a", site.MaxSize)
	_, err := ocitest.Must(site.New(s)).Encode()
	expect.Error(t, err, failure.Input, "berlin", "limit")
}

func FuzzDecode(f *testing.F) {
	f.Add(signedBytes(f, sampleSite(), ocitest.NewSigner(f)))
	f.Add([]byte(`{"site":null,"sum":""}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := site.Decode(data)
		if err != nil {
			if _, marked := failure.KindOf(err); !marked {
				t.Fatalf("the error has no kind: %v", err)
			}
			return
		}
		if second, err := site.Decode(ocitest.Must(first.Encode())); err != nil || second.Digest != first.Digest {
			t.Fatalf("written again, the file gives %v", err)
		}
	})
}
