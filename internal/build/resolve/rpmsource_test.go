package resolve_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// moveFiles leaves only an unsigned repomd.xml in the distribution's repository. The other files go to dir, and every
// location gets the xml:base.
func moveFiles(p *buildtest.Project, base, dir string) {
	files := ocitest.Must(rpmrepo.Repository([][]byte{ocitest.Must(rpmrepo.Build(rpmrepo.Spec{Name: "tool"}, distroKey()))}, nil))
	const primary, repomd = "repodata/primary.xml", "repodata/repomd.xml"
	before := store.BlobOf(files[primary])
	for _, name := range []string{primary, repomd} {
		files[name] = bytes.ReplaceAll(files[name], []byte("<location "), []byte(`<location xml:base="`+base+`" `))
	}
	after := store.BlobOf(files[primary])
	index := strings.NewReplacer(before.Digest.Hex(), after.Digest.Hex(), fmt.Sprint(">", before.Size, "<"), fmt.Sprint(">", after.Size, "<"))
	p.Must(os.RemoveAll(p.Upstream.Path(distroRepo)))
	p.Must(p.Upstream.File(distroRepo+"/"+repomd, []byte(index.Replace(string(files[repomd])))))
	delete(files, repomd)
	for name, data := range files {
		p.Must(p.Upstream.File(dir+"/"+name, data))
	}
}

func TestFilesAreFetchedFromTheirXMLBase(t *testing.T) {
	t.Parallel()
	for base, dir := range map[string]string{"https://files.example.com/dl": "https://files.example.com/dl", "../pool/": "https://distro.example.com/pool"} {
		p := buildtest.New(t, besideTarball("packages: [tool]"))
		moveFiles(p, base, dir)
		address := dir + "/tool-1-1.noarch.rpm"
		if got := p.MustBuild().Lock.Platforms[rke2.AMD64].RPM.Packages[0].URL; got != address {
			t.Errorf("the lock pins %s, want %s", got, address)
		}
		p.Cache = t.TempDir()
		p.Upstream.Add(faults.Fault{Kind: faults.FlipBit, Path: ".rpm", After: 200})
		_, err := p.Build(buildtest.Options{Update: []string{"rpm"}})
		expect.Error(t, err, failure.Verification, "xml:base", address)
	}
}

func TestAnXMLBaseOnTheBuildMachineIsRefused(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, besideTarball("packages: [tool]"))
	moveFiles(p, "file://"+p.Upstream.Path(distroRepo), distroRepo)
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, `repository "base"`, "xml:base", "file: URL")
}

func TestA403CountsAsAbsentOnlyForAnOptionalSignature(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		path  string
		code  int
		wants []string
	}{
		{"distro.example.com/x86_64/repodata/repomd.xml.asc", http.StatusForbidden, nil},
		{"distro.example.com/x86_64/repodata/repomd.xml.asc", http.StatusUnauthorized, []string{"401"}},
		{"noarch/repodata/repomd.xml.asc", http.StatusForbidden, []string{"must be signed", "403"}},
	} {
		p := buildtest.New(t, withDistro(""))
		p.Upstream.Add(faults.Fault{Kind: faults.Status, Code: test.code, Path: test.path})
		if _, err := p.Build(buildtest.Options{}); test.wants != nil {
			expect.Error(t, err, failure.Network, test.wants...)
		} else if err != nil {
			t.Error(err)
		}
	}
}

func warned(p *buildtest.Project, text string) bool {
	return slices.ContainsFunc(p.Warnings, func(warning string) bool { return strings.Contains(warning, text) })
}
