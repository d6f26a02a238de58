package secret_test

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/pkg/store"
)

const (
	smallest = "rke2: {version: 1.34.3}\n"
	repo     = "https://charts.example.com"
	// word is the password in every test. No message may hold it.
	word = "hunter2"
)

// keyDER is the smallest kind of private key, and so the easiest to miss.
var keyDER = func() []byte {
	_, private, err := ed25519.GenerateKey(rand.Reader)
	return ocitest.Must(x509.MarshalPKCS8PrivateKey(ocitest.Must(private, err)))
}()

var key = armoured("PRIVATE KEY", keyDER)

func armoured(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func quoted(text string) string { return string(ocitest.Must(json.Marshal(text))) }

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	return ocitest.Must(unicode.UTF16(order, mark).NewEncoder().String(text))
}

func packed(files map[string]string) string { return string(ocitest.Must(upstream.PackChart(files))) }

func zipped(name, content string) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	ocitest.Must(ocitest.Must(w.Create(name)).Write([]byte(content)))
	return ocitest.Must(&out, w.Close()).String()
}

// chartWith returns a chart that installs no image, with pairs of name and content added.
func chartWith(name string, more ...string) map[string]string {
	files := map[string]string{
		"Chart.yaml":       "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n",
		"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + "}}",
	}
	for pair := range slices.Chunk(more, 2) {
		files[pair[0]] = pair[1]
	}
	return files
}

func writeChart(p *buildtest.Project, dir string, files map[string]string) {
	for name, content := range files {
		p.Write(dir+"/"+name, content)
	}
}

// published returns the keys with which an entry of files downloads content.
func published(p *buildtest.Project, name, content string) string {
	p.Must(p.Upstream.File("https://example.com/"+name, []byte(content)))
	return fmt.Sprintf("url: 'https://example.com/%s', sha256: %q", name, store.BlobOf([]byte(content)).Digest.Hex())
}

var offeredWaiver = regexp.MustCompile(`(?m)waive: (\S+)$`)

// refused checks that a build stops for exactly these findings and writes no lock, and that their names let it go ahead.
func refused(t *testing.T, p *buildtest.Project, profile string, names ...string) *buildtest.Built {
	t.Helper()
	lockFile := filepath.Join(p.Dir, buildtest.LockFile)
	p.Must(os.RemoveAll(lockFile))
	p.SetProfile(profile)
	_, err := p.Build(buildtest.Options{})
	if !errors.Is(err, failure.Input) {
		t.Fatalf("got %v; want a refusal", err)
	}
	var offered []string
	for _, match := range offeredWaiver.FindAllStringSubmatch(err.Error(), -1) {
		offered = append(offered, match[1])
	}
	if !slices.Equal(offered, names) || !regexp.MustCompile(`edge\.yaml:\d+:\d+: `).MatchString(err.Error()) {
		t.Fatalf("want a position and the findings %q, got:\n%v", names, err)
	}
	for _, value := range []string{word, encoded(word), strings.Split(key, "\n")[1][30:]} {
		if strings.Contains(err.Error(), value) {
			t.Errorf("the message shows the secret:\n%v", err)
		}
	}
	if _, err := os.Stat(lockFile); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a lock was written: %v", err)
	}
	return accepted(t, p, profile+"\nwaive: ["+strings.Join(names, ", ")+"]")
}

// accepted checks that a profile builds, and that no waiver of it is called unused.
func accepted(t *testing.T, p *buildtest.Project, profile string) *buildtest.Built {
	t.Helper()
	p.SetProfile(profile)
	built, err := p.Build(buildtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if slices.ContainsFunc(p.Warnings, func(w string) bool { return strings.Contains(w, "waive") }) {
		t.Errorf("warnings: %q", p.Warnings)
	}
	return built
}
