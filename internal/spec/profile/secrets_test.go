package profile_test

import (
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

const secretTargets = `addons:
  - {name: app, repo: "https://charts.example.com", chart: app}
  - {name: storage, builtin: local-path}
  - {name: gone, state: absent}
  - {name: spare, enabled: false}
files: [{path: /etc/site/motd, content: hello, role: server}]
`

func TestASecretThatCouldNotBeDeliveredIsRefused(t *testing.T) {
	const manifests, entry = "/var/lib/rancher/rke2/server/manifests/", "{name: a, secret: {namespace: apps, name: db, key: k"
	for secrets, want := range map[string]string{
		"{path: /etc/a}":                                   "name the secret",
		"{name: ../a, path: /etc/a}":                       "cannot name a secret",
		"{name: .a, path: /etc/a}":                         "cannot name a secret",
		"{name: a, path: /etc/a}, {name: a, path: /etc/b}": "already used",
		"{name: a, path: /etc/a}, {name: A, path: /etc/b}": "already used",
		"{name: a}": "needs path, secret, valuesFor or passwordFor",
		"{name: a, path: /etc/a, valuesFor: app}":                    "keep one",
		"{name: a, path: etc/a}":                                     "not an absolute path",
		"{name: a, path: /etc/a/}":                                   "names a directory",
		"{name: a, path: /etc/a}, {name: b, path: /etc/a/b}":         "a path of its own",
		"{name: a, path: /etc/site/motd}":                            "entry of files",
		"{name: a, path: /etc/site}":                                 "entry of files",
		"{name: a, path: /etc/rancher/rke2/token}":                   "--token-file",
		"{name: a, path: /etc/rancher/rke2/config.yaml}":             "config.yaml.d",
		"{name: a, path: /etc/rancher/rke2/config.yaml.d}":           "a directory that the node needs",
		"{name: a, path: /etc/rancher/rke2/config.yaml.d/s3.conf}":   "would ignore",
		"{name: a, path: /var/lib/bundler/state/x}":                  "its own files",
		"{name: a, path: /etc/bundler/role}":                         "its own files",
		"{name: a, passwordFor: ops}":                                "root",
		"{name: a, passwordFor: root, role: agent}":                  "every node",
		"{name: a, passwordFor: root}, {name: b, passwordFor: root}": "already used",
		"{name: a, path: /etc/bundler/password-secret}":              "its own files",
		"{name: a, path: /run/a}":                                    "after a reboot",
		"{name: a, path: " + manifests + "app.secret.yaml}":          "named app too",
		"{name: a, path: " + manifests + "bundler-secrets.yaml}":     "itself",
		"{name: a, path: /etc/a, example: {b: c}}":                   "a chart's values",
		"{name: a, secret: {name: db, key: k}}":                      "give the namespace",
		"{name: a, secret: {namespace: Apps, name: db, key: k}}":     "cannot name a namespace",
		"{name: a, secret: {namespace: apps, name: d_b, key: k}}":    "cannot name a Kubernetes Secret",
		entry + "/k}}":                        "cannot be a key",
		entry + "}, role: agent}":             "only servers",
		entry + ", type: tls}}":               "not a type",
		entry + ", type: opaque}}":            "not a type",
		entry + ", type: kubernetes.io/tls}}": "without the key tls.crt",
		entry + "}}, {name: b, secret: {namespace: apps, name: db, key: k}}":                   "already used",
		entry + ", type: x}}, {name: b, secret: {namespace: apps, name: db, key: l, type: z}}": "give it one",
		"{name: a, secret: {namespace: kube-system, name: chart-values-app, key: k}}":          "use valuesFor",
		"{name: a, valuesFor: apq}":                             `did you mean "app"`,
		"{name: a, valuesFor: storage}":                         "not a chart",
		"{name: a, valuesFor: app, verbatim: true}":             "cannot be verbatim",
		"{name: a, valuesFor: app, example: {image: {tag: x}}}": "may not choose an image",
	} {
		_, _, err := load(t, minimal+secretTargets+"secrets: ["+secrets+"]")
		expect.Error(t, err, failure.Input, want)
	}
	_, _, err := load(t, head+"rke2: {version: 1.31.7}\n"+secretTargets+"secrets: [{name: a, valuesFor: app}]")
	expect.Error(t, err, failure.Input, "cannot give a chart values from a Secret", "v1.31.8")
}

func TestEachRoleNeedsItsOwnSecrets(t *testing.T) {
	p, warnings, err := load(t, head+secretTargets+`rke2: {version: 1.34.3, registries: {configs: {r: {tls: {ca_file: /etc/ca}}}}}
secrets:
  - {name: ca, path: /etc/ca}
  - {name: motd, path: /etc/site/motd, role: agent}
  - {name: own, path: /etc/bundler/mine/key, role: agent}
  - {name: objects, path: /var/lib/rancher/rke2/server/manifests/objects.yaml}
  - {name: first, valuesFor: app}
  - {name: second, valuesFor: app}
  - {name: of-absent, valuesFor: gone}
  - {name: of-disabled, valuesFor: spare}
  - {name: dropped, path: /etc/ca, enabled: false}
`)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	for role, want := range map[rke2.Role][]string{rke2.Server: {"ca", "objects", "first", "second"}, rke2.Agent: {"ca", "motd", "own"}} {
		var names []string
		for _, s := range secretspec.Needed(p.DeclaredSecrets(), role) {
			names = append(names, s.Name)
		}
		if !slices.Equal(names, want) {
			t.Errorf("%s needs %v, want %v", role, names, want)
		}
	}
}

func TestASecretsTypeFollowsFromItsKeys(t *testing.T) {
	p := mustLoad(t, minimal+`secrets:
  - {name: tls.crt, secret: {namespace: a, name: web, key: tls.crt}}
  - {name: tls.key, secret: {namespace: a, name: web, key: tls.key}}
  - {name: lone, secret: {namespace: b, name: web, key: tls.key}}
  - {name: pull, secret: {namespace: a, name: pull, key: .dockerconfigjson}}
  - {name: user, secret: {namespace: a, name: git, key: username}}
  - {name: word, secret: {namespace: a, name: git, key: password, type: kubernetes.io/basic-auth}}
`)
	const basic = "kubernetes.io/basic-auth"
	for i, want := range []secretspec.Type{secretspec.TLS, secretspec.TLS, secretspec.Opaque, secretspec.DockerConfig, basic, basic} {
		if got := p.Secrets[i]; got.Key.Type != want {
			t.Errorf("%s has the type %s, want %s", got.Name, got.Key.Type, want)
		}
	}
}
