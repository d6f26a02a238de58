package sites_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/artifact/tailor"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const (
	plainProfile = "rke2: {version: v1.34.3+rke2r1}\naddons: [{name: app, chart: ./app}]\n"
	withSites    = "sites: [sites]\n"

	appValues = "image: {repository: reg.test/app, tag: '', variant: ''}\nsidecar: {enabled: false, tag: ''}\npullPolicy: IfNotPresent\n"
	appPod    = `apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}
  annotations: {note: {{ .Values.note | default "none" | toString | quote }}}
spec:
  containers:
    - name: app
      image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.variant }}-{{ . }}{{ end }}"
      imagePullPolicy: {{ .Values.pullPolicy }}
    {{- if .Values.sidecar.enabled }}
    - {name: sidecar, image: "reg.test/sidecar:{{ .Values.sidecar.tag | default .Chart.AppVersion }}"}
    {{- end }}
`
	needsAddress = `{{- $_ := required "give an address" .Values.address }}`
)

// fleet is a project with the chart app, which builds into one directory.
type fleet struct {
	*buildtest.Project
	t   testing.TB
	out string
}

// newFleet has a registry in which every image exists.
func newFleet(t testing.TB, profile string) *fleet {
	t.Helper()
	f := newStrictFleet(t, profile)
	f.Registry.Generate(images.Spec{})
	return f
}

func newStrictFleet(t testing.TB, profile string) *fleet {
	t.Helper()
	f := &fleet{Project: buildtest.Empty(t), t: t, out: t.TempDir()}
	f.chart("app", "1.0")
	f.SetProfile(plainProfile)
	f.Publish(0)
	f.SetProfile(profile)
	return f
}

func (f *fleet) chart(name, version string) {
	f.Write(name+"/Chart.yaml", "apiVersion: v2\nname: "+name+"\nversion: "+version+".0\nappVersion: '"+version+"'\n")
	f.Write(name+"/values.yaml", appValues)
	f.Write(name+"/templates/pod.yaml", appPod)
}

func (f *fleet) site(name, text string) {
	f.Write("sites/"+name+".yaml", "apiVersion: bundler/site/v1\nname: "+name+"\n"+text+"\n")
}

// values writes a site that only gives the add-on app values.
func (f *fleet) values(name, values string) {
	f.site(name, "addons: [{name: app, values: "+values+"}]")
}

func (f *fleet) remove(name string) { f.Must(os.Remove(filepath.Join(f.Dir, name))) }

func (f *fleet) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(f.Dir, name))
	return string(data)
}

func (f *fleet) try() error {
	_, err := f.Run(build.Request{Dir: f.out})
	return err
}

// built is a build's output, read into memory.
type built struct {
	build.Result
	digest  store.Digest
	config  bundle.Config
	content map[store.Digest][]byte
	sites   map[string]*site.File
	bytes   map[string]string
}

func (f *fleet) build() built { return f.run(build.Request{Dir: f.out}) }

func (f *fleet) buildLocked() built { return f.run(build.Request{Dir: f.out, Locked: true}) }

func (f *fleet) run(req build.Request) built {
	f.t.Helper()
	result, err := f.Run(req)
	f.Must(err)
	platform := ocitest.Must(ocitest.Must(buildtest.Open(f.t.Context(), result.Layouts[0].Dir)).Platform(f.t.Context(), rke2.AMD64))
	b := built{result, result.Layouts[0].Root.Digest, platform.Config, map[store.Digest][]byte{}, map[string]*site.File{}, map[string]string{}}
	var files []bundle.Entry
	for _, entry := range platform.Entries {
		if entry.Digest != "" && !strings.Contains(entry.Path, "/agent/images/") {
			files = append(files, entry)
		}
	}
	f.Must(platform.Contents(f.t.Context(), files, func(entry bundle.Entry, r io.Reader) (err error) {
		b.content[entry.Digest], err = io.ReadAll(r)
		return err
	}))
	for _, file := range result.SiteFiles {
		b.sites[file.Name], b.bytes[file.Name] = ocitest.Must(site.Read(file.Path)), string(ocitest.Must(os.ReadFile(file.Path)))
	}
	return b
}

// sourceOf returns why the bundle holds an image, or "".
func (b built) sourceOf(ref string) string {
	for _, image := range b.config.Images {
		if image.Ref == ref {
			return image.Source
		}
	}
	return ""
}

func (b built) changed() (names []string) {
	for _, file := range b.SiteFiles {
		if file.Changed {
			names = append(names, file.Name)
		}
	}
	return names
}

// node returns the config and the text files that a node of this role has with a site file, which may be nil.
func (b built) node(file *site.File, role rke2.Role) (bundle.Config, map[string]string, error) {
	config, err := tailor.Config(b.config, file)
	if err != nil {
		return config, nil, err
	}
	texts := map[string]string{}
	for _, entry := range config.Entries {
		if content, ok := b.content[entry.Digest]; ok && entry.For(role) {
			texts[entry.Path] = string(content)
		}
	}
	own, err := tailor.Files(config, file, inventory.Identity{Role: role}, func(entry bundle.Entry) ([]byte, error) {
		return bytes.Clone(b.content[entry.Digest]), nil
	})
	for _, each := range own {
		texts[each.Path] = string(each.Content)
	}
	texts[rke2.ConfigFile] = string(config.RKE2.Config[role].YAML())
	return config, texts, err
}
