package operator_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/operator"
	"github.com/bundler/bundler/internal/format/kube"
)

var sums = strings.NewReplacer("DIGEST", "sha256:"+strings.Repeat("ab", 32), "HEX", strings.Repeat("ab", 32))

// example is an add-on and what it must give, in the notation that testdata/cases.txtar explains.
type example struct {
	addon                      operator.Addon
	images, findings, warnings []string
}

func parse(t *testing.T, text string) example {
	t.Helper()
	var e example
	var documents []string
	for line := range strings.Lines(sums.Replace(text)) {
		verb, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch verb {
		case "run":
			documents = append(documents,
				"{apiVersion: apps/v1, kind: Deployment, metadata: {name: x}, spec: {template: {spec: {containers: [{name: c, "+rest[1:]+"]}}}}")
		case "add":
			parts := strings.SplitN(rest, " ", 3)
			documents = append(documents, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}, spec: %s}", parts[0], parts[1], parts[2]))
		case "raw":
			documents = append(documents, rest)
		case "want":
			e.images = append(e.images, strings.Fields(rest)...)
		case "finding":
			e.findings = append(e.findings, rest)
		case "warning":
			e.warnings = append(e.warnings, rest)
		default:
			t.Fatalf("%q is not a line of an example", line)
		}
	}
	objects, err := kube.Parse("example", []byte("---\n"+strings.Join(documents, "\n---\n")))
	if err != nil {
		t.Fatal(err)
	}
	found, err := discover.Objects(objects)
	if err != nil {
		t.Fatal(err)
	}
	e.addon = operator.Addon{Name: "a", Images: found.Found}
	for _, o := range objects {
		in := o.Namespace()
		if in == "" {
			in = "default"
		}
		e.addon.Resources = append(e.addon.Resources, operator.Resource{Object: o, In: in})
	}
	return e
}

func derive(e example, supply operator.Supply) operator.Result {
	supply.Excludes = func(string) bool { return false }
	if supply.Mirrors == nil {
		supply.Mirrors = func(string) bool { return false }
	}
	return operator.Derive([]operator.Addon{e.addon}, supply)[0]
}

func marked(images []discover.Found) []string {
	var all []string
	for _, image := range images {
		switch {
		case image.Container == "c":
		case image.PullPolicy == discover.PullAlways:
			all = append(all, "!"+image.Ref)
		case image.Guessed:
			all = append(all, "?"+image.Ref)
		default:
			all = append(all, image.Ref)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func TestWhatEachOperatorDerives(t *testing.T) {
	t.Parallel()
	archive, err := txtar.ParseFile("testdata/cases.txtar")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			t.Parallel()
			e := parse(t, string(file.Data))
			result := derive(e, operator.Supply{})
			if got, want := marked(result.Images), slices.Sorted(slices.Values(e.images)); !slices.Equal(got, want) {
				t.Errorf("images:\n got %q\nwant %q", got, want)
			}
			messages, expected := map[string]string{}, map[string]bool{}
			for _, finding := range result.Findings {
				messages[finding.Name] = finding.Message
			}
			for _, finding := range e.findings {
				kind, text, _ := strings.Cut(finding, " ")
				kind, problem, _ := strings.Cut(kind, "/")
				name := path.Join("operator-images/a", kind, "x", problem)
				expected[name] = true
				if !strings.Contains(messages[name], text) {
					t.Errorf("%s says %q, want %q", name, messages[name], text)
				}
			}
			if len(messages) != len(expected) {
				t.Errorf("findings %q, want only %v", messages, expected)
			}
			if !slices.EqualFunc(result.Warnings, e.warnings, strings.Contains) {
				t.Errorf("warnings %q, want %q", result.Warnings, e.warnings)
			}
		})
	}
}

func TestOnlyTheRightImagesOrMirrorClearAFinding(t *testing.T) {
	t.Parallel()
	const (
		driver  = `add nvidia.com/v1alpha1 NVIDIADriver {repository: r.test, image: driver, version: "580", usePrecompiled: true}`
		rancher = "run {image: rancher/rancher:v2.12.1}"
		renamed = "run {image: r.test/rancher/rancher:v2.12.1, env: [{name: CATTLE_SYSTEM_DEFAULT_REGISTRY, value: r.test}]}"
		pg      = "add postgresql.cnpg.io/v1 Cluster {}"
	)
	list := strings.Fields
	mirror := func(want string) func(string) bool { return func(host string) bool { return host == want } }
	for name, c := range map[string]struct {
		text    string
		supply  operator.Supply
		cleared bool
	}{
		"included":            {driver, operator.Supply{Included: list("r.test/driver:580-6.8.0-ubuntu24.04")}, true},
		"listed":              {driver, operator.Supply{Listed: list("r.test/driver:580-6.8.0-ubuntu24.04")}, true},
		"without the kernel":  {driver, operator.Supply{Included: list("r.test/driver:580-ubuntu24.04")}, false},
		"another version":     {driver, operator.Supply{Included: list("r.test/driver:570-6.8.0-ubuntu24.04")}, false},
		"mirrored":            {driver, operator.Supply{Mirrors: mirror("r.test")}, true},
		"another mirror":      {driver, operator.Supply{Mirrors: mirror("docker.io")}, false},
		"without a tag":       {pg, operator.Supply{Included: list("ghcr.io/cloudnative-pg/postgresql")}, false},
		"the vendor's list":   {rancher, operator.Supply{Listed: list("docker.io/rancher/rancher-agent:v2.12.1")}, true},
		"an older list":       {rancher, operator.Supply{Listed: list("docker.io/rancher/rancher-agent:v2.12.0")}, false},
		"another list":        {rancher, operator.Supply{Listed: list("docker.io/longhornio/engine:v1")}, false},
		"RKE2's list":         {rancher, operator.Supply{Listed: list("docker.io/rancher/klipper-helm:v0.9.0")}, false},
		"one image of four":   {rancher, operator.Supply{Included: list("docker.io/rancher/shell:v0.5.0")}, false},
		"a list not renamed":  {renamed, operator.Supply{Listed: list("docker.io/rancher/rancher-agent:v2.12.1")}, false},
		"a list also renamed": {renamed, operator.Supply{Listed: list("r.test/rancher/rancher-agent:v2.12.1")}, true},
	} {
		if findings := derive(parse(t, c.text), c.supply).Findings; (len(findings) == 0) != c.cleared {
			t.Errorf("%s: findings %v, want cleared to be %t", name, findings, c.cleared)
		}
	}
}

func TestAnIncludedImageGetsTheOperatorsPullPolicy(t *testing.T) {
	t.Parallel()
	e := parse(t, "add postgresql.cnpg.io/v1 Cluster {imagePullPolicy: Always}")
	const ref = "ghcr.io/cloudnative-pg/postgresql:17"
	if got := marked(derive(e, operator.Supply{Included: []string{ref}}).Images); !slices.Equal(got, []string{"!" + ref}) {
		t.Errorf("images %q, want %s with the policy Always", got, ref)
	}
}

func TestASecretsValueReachesNoFinding(t *testing.T) {
	t.Parallel()
	e := parse(t, `run {image: r.test/cloudnative-pg:dev, envFrom: [{secretRef: {name: s}, prefix: POSTGRES_}]}
raw {apiVersion: v1, kind: Secret, metadata: {name: s}, data: {IMAGE_NAME: aHVudGVyMiBodW50ZXIy}}
add postgresql.cnpg.io/v1 Cluster {}`)
	findings := derive(e, operator.Supply{}).Findings
	if len(findings) != 1 || !strings.Contains(findings[0].Message, "not valid") || strings.Contains(findings[0].Message, "hunter2") {
		t.Errorf("findings %v, want one that does not quote the Secret", findings)
	}
}
