package profile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/profile"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const head = "apiVersion: bundler/v1\nname: edge\n"

const minimal = head + "rke2: {version: 1.34.3}\n"

// load writes text as p.yaml, and pairs of name and content beside it.
func load(t testing.TB, text string, others ...string) (*profile.Profile, []profile.Problem, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for files := slices.Concat(others, []string{"p.yaml", text}); len(files) > 0; files = files[2:] {
		if err := errors.Join(os.MkdirAll(filepath.Dir(files[0]), 0o755), os.WriteFile(files[0], []byte(files[1]), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return profile.Load("p.yaml")
}

func mustLoad(t testing.TB, text string, others ...string) *profile.Profile {
	t.Helper()
	p, _, err := load(t, text, others...)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

var positions = regexp.MustCompile(`(?s)\s*"At": \{.*?\},`)

// meaning spells a profile without the places at which things were written.
func meaning(t *testing.T, p *profile.Profile) string {
	t.Helper()
	data, err := json.MarshalIndent(p, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return positions.ReplaceAllString(string(data), "") + "\n"
}

func golden(t *testing.T, path string, got []byte) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s differs (%v); if that is meant, run the test with -update. Got:\n%s", path, err, got)
	}
}

func TestVersion1ProfileKeepsItsMeaning(t *testing.T) {
	p, warnings, err := profile.Load("../../../testdata/v1/profile/edge.yaml")
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	golden(t, "../../../testdata/v1/profile/edge.json", []byte(meaning(t, p)))
}

func TestSchemaIsPublishedAndAgreesWithTheReader(t *testing.T) {
	t.Parallel()
	data, err := profile.Schema()
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "../../../docs/profile.schema.json", data)
	schema, err := jsonschema.NewCompiler().Compile("../../../docs/profile.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	full, err := os.ReadFile("../../../testdata/v1/profile/edge.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		string(full): true, profile.Starter(): true, minimal + "x-shared: {a: 1}\narch: arm64": true,
		minimal + "networks: {}": false, minimal + "addons: [{name: a, chrat: b}]": false, minimal + "network: {mtu: big}": false,
		minimal + "cluster: {network: {bonds: {b: {mtu: 9000}}}}": true, minimal + "cluster: {nodes: [{network: {bonds: {b: {mtu: big}}}}]}": false,
	} {
		var doc any
		if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
			t.Fatal(err)
		}
		if err := schema.Validate(doc); (err == nil) != valid {
			t.Errorf("valid = %v, but got %v for\n%s", valid, err, text)
		}
	}
}

func TestStarterIsValidWithAndWithoutItsExamples(t *testing.T) {
	comments, body, _ := strings.Cut(profile.Starter(), "apiVersion")
	uncommented := regexp.MustCompile(`(?m)^( *)# `).ReplaceAllString(body, "$1")
	for _, text := range []string{profile.Starter(), comments + "apiVersion" + uncommented} {
		if _, warnings, err := load(t, text); err != nil || len(warnings) > 0 {
			t.Error(err, warnings)
		}
	}
}

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	const clean = head + `arch: [amd64, arm64]
rke2:
  version: 1.34.3
  config: {selinux: true, write-kubeconfig-mode: "0640"}
network: {provider: cilium, multus: true, podCIDR: 10.50.0.0/16}
cniPlugins: {version: 1.7.1, keep: [1.6.2], mode: "0755"}
files:
  - path: /etc/motd
    content: |
      héllo
      world
`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	want := meaning(t, mustLoad(t, clean))
	for name, text := range map[string]string{
		"CRLF":               swap("\n", "\r\n"),
		"CR":                 swap("\n", "\r"),
		"BOM":                "\ufeff" + clean,
		"BOM and a comment":  "\ufeff# edge\n---\n" + clean,
		"UTF-16":             utf16,
		"document markers":   "%YAML 1.1\n---\n" + clean + "...\n---\n",
		"anchors":            "x-cni: &cni {version: 1.0.0, mode: \"0755\"}\n" + swap(`mode: "0755"}`, "<<: *cni}"),
		"v before versions":  swap("1.34.3", "v1.34.3+rke2r1", "1.7.1", "v1.7.1", "1.6.2", "v1.6.2"),
		"RPM's version":      swap("1.34.3", "1.34.3~rke2r1"),
		"a release":          swap("1.34.3", "1.34.3\n  release: rke2r1"),
		"uname's arches":     swap("[amd64, arm64]", "[aarch64, x86_64, amd64]"),
		"arches with commas": swap("[amd64, arm64]", "amd64, arm64"),
		"unquoted modes":     swap(`"0755"`, "0755", `"0640"`, "0640"),
		"chmod's mode":       swap(`"0755"`, "755"),
		"YAML 1.2's mode":    swap(`"0755"`, "0o755"),
		"one item":           swap("[1.6.2]", "1.6.2"),
		"other truths":       swap("selinux: true", "selinux: yes", "multus: true", "multus: True"),
		"capitals":           swap("cilium", "Cilium"),
		"empty sections":     clean + "addons:\nimages:\ncluster: {}\n",
		"RKE2's own keys":    swap("selinux: true", "selinux: true, cni: [multus, cilium], cluster-cidr: 10.50.0.0/16", "network: {provider: cilium, multus: true, podCIDR: 10.50.0.0/16}\n", ""),
	} {
		t.Run(name, func(t *testing.T) {
			if got := meaning(t, mustLoad(t, text)); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestNumbersKeepTheirText(t *testing.T) {
	p, warnings, err := load(t, head+`rke2: {version: 1.30, config: {kubelet-arg: [1.30]}}
addons:
  - {name: a, repo: "https://example.com", chart: a, version: 1.30,
     values: {tag: 1.30, ratio: 0.5, mode: 0755, sha: 12e4567, on: yes, word: "yes", big: 9007199254740993, gone: null, day: 2026-01-02}}
`)
	if err != nil {
		t.Fatal(err)
	}
	values, err := json.Marshal(p.Addons[0].Chart.Values)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(p.RKE2.Channel, p.RKE2.Config["kubelet-arg"].Text(), p.Addons[0].Chart.Version, string(values))
	const want = `v1.30 1.30 1.30 {"big":9007199254740993,"day":"2026-01-02","gone":null,"mode":493,"on":true,"ratio":0.5,"sha":"12e4567","tag":"1.30","word":"yes"}` + "\n"
	if got != want || len(warnings) != 1 || warnings[0].Path != "addons[0].values.tag" {
		t.Errorf("got %s%v", got, warnings)
	}
}

func TestExtendsMergesMapsAndNamedLists(t *testing.T) {
	p := mustLoad(t, `extends: [base/common.yaml, base/more.yaml]
name: child
rke2: {config: {tls-san: [b], selinux: null}}
addons: [{name: a, values: {x: {two: 2}, gone: null}}, {name: b, enabled: false}, {name: c, builtin: local-path}]
files: [{path: /etc/a, mode: "0600"}]
`, "base/common.yaml", head+`rke2: {version: 1.34.3, config: {tls-san: [a], selinux: true, debug: true}}
addons: [{name: a, chart: ./chart, values: {x: {one: 1}, gone: 1}}, {name: b, builtin: local-path}]
files: [{path: /etc/a, from: chart/a.txt}]
`, "base/more.yaml", "arch: arm64", "base/chart/a.txt", "")
	got := fmt.Sprintf("%s %v %q %d %v %s %s %o", p.Name, p.Arch, p.RKE2.Config.YAML(), len(p.Addons), p.Addons[0].Chart.Values, p.Addons[1].Name, p.Files[0].From.Host, p.Files[0].Mode)
	const want = `child [arm64] "debug: true\ntls-san:\n  - b\n" 2 map[gone:<nil> x:map[one:1 two:2]] c base/chart/a.txt 600`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEveryErrorComesAtOnceWithItsPlace(t *testing.T) {
	_, warnings, err := load(t, `apiVersion: bundler/v1
extends: base.yaml
name: edge
rke2:
  versiom: 1.34.3
  config:
    a-later-flag: [a]
network:
  provider: cilium
  encapsulation: ipip
mtu: 1400
`, "base.yaml", "\narch: s390x\n")
	const want = `base.yaml:2:7: arch: RKE2 is not released for "s390x"; choose amd64 or arm64
p.yaml:5:3: rke2.versiom: unknown key; did you mean "version"?
p.yaml:5:3: rke2.version: missing; add a version such as ` + "`version: 1.34.3`" + `, or a channel such as stable
p.yaml:10:18: network.encapsulation: cilium cannot use ipip; choose vxlan or geneve
p.yaml:11:1: mtu: unknown key here; it belongs at network.mtu, so check the indentation`
	if err == nil || err.Error() != want || !errors.Is(err, failure.Input) {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
	if len(warnings) != 1 || !regexp.MustCompile(`^p.yaml:7:5: rke2.config.a-later-flag: not a setting`).MatchString(warnings[0].String()) {
		t.Errorf("warnings: %v", warnings)
	}
}

func TestInventoryDefaults(t *testing.T) {
	p := mustLoad(t, minimal+`cluster:
  nodes:
    - {name: A1, mac: 52-54-00-AB-00-0A, address: 192.0.2.10}
    - {name: w1, role: agent, mac: 5254.00ab.000b, labels: [rack=r1], taints: "slow:noschedule"}
`)
	got, err := json.Marshal(p.Cluster)
	const want = `{"server":"192.0.2.10","nodes":[{"name":"a1","role":"server","bootstrap":true,"mac":"52:54:00:ab:00:0a","address":"192.0.2.10/32"},` +
		`{"name":"w1","role":"agent","mac":"52:54:00:ab:00:0b","labels":{"rack":"r1"},"taints":["slow:NoSchedule"]}]}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func BenchmarkLoad5000Nodes(b *testing.B) {
	var text strings.Builder
	text.WriteString(minimal + "cluster:\n  nodes:\n")
	for i := range 5000 {
		fmt.Fprintf(&text, "    - name: n%d\n      bootstrap: %t\n      mac: \"52:54:00:00:%02x:%02x\"\n      address: 172.16.%d.%d/16\n      gateway: 172.16.255.1\n      labels: {rack: r%d, example.com/vendor: \"{{dmi.vendor}}\"}\n      taints: [\"edge=yes:NoSchedule\"]\n",
			i, i == 0, i/250, i%250, i/250, i%250+1, i/40)
	}
	mustLoad(b, text.String())
	for b.Loop() {
		if _, _, err := profile.Load("p.yaml"); err != nil {
			b.Fatal(err)
		}
	}
}
