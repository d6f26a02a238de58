package profile_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/profile"
)

func withConfig(config string) string {
	return head + "rke2: {version: 1.34.3, config: {" + config + "}}"
}
func withRegistries(text string) string {
	return head + "rke2: {version: 1.34.3, registries: {" + text + "}}"
}
func withNodes(nodes ...string) string {
	return minimal + "cluster:\n  nodes:\n    - {name: a, bootstrap: true, address: 192.0.2.1/24, mac: '52:54:00:00:00:0a'}\n    - {" + strings.Join(nodes, "}\n    - {") + "}"
}

func aliasBomb() string {
	text := "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		text += fmt.Sprintf("x-%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	return text
}

const sum = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"

// Each of these has one fault, so each must give exactly one line.
var refusals = map[string]struct{ text, want string }{
	"empty":              {"# nothing\n", "not a profile"},
	"two documents":      {minimal + "---\nname: other\n", "5:1: a second document"},
	"repeated key":       {minimal + "name: other\n", `4:1: "name" is already set on line 2`},
	"tab":                {head + "rke2:\n\tversion: 1.34.3\n", "4:1: .*indent with spaces"},
	"bad indentation":    {head + "rke2:\n    version: 1.34.3\n  role: agent\n", "5:3: not valid YAML"},
	"Latin-1":            {head + "# caf\xe9 \n", "3:\\d+: .*save the file as UTF-8"},
	"foreign tag":        {head + "rke2: {version: !env 1.34.3}", "the tag !env"},
	"unquoted braces":    {minimal + "cluster: {labels: {a: {{dmi.vendor}}}}", "put quotes around"},
	"alias bomb":         {minimal + aliasBomb(), "past the limit"},
	"aliases as keys":    {minimal + "x-a: &a " + strings.Repeat("k", 20_000) + "\nx-b: &b [" + strings.Repeat("{*a : 1}, ", 100) + "]\nx-c: [" + strings.Repeat("*b, ", 100) + "]", "past the limit"},
	"alias cycle":        {minimal + "x-a: &a [*a]", "holds it"},
	"deep":               {minimal + "x-a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200), "limit of 100 levels"},
	"extends itself":     {minimal + "extends: ./p.yaml", "extends this file in turn"},
	"extends nothing":    {"extends: gone.yaml", "1:10: extends: there is no gone.yaml"},
	"later format":       {strings.Replace(minimal, "v1", "v2", 1), "newer bundler"},
	"name as a path":     {strings.Replace(minimal, "edge", "../edge", 1), "cannot name a bundle"},
	"rke2 as a scalar":   {head + "rke2: 1.34.3", "expected keys with values.*version, release"},
	"two releases":       {head + "rke2: {version: v1.34.3+rke2r3, release: rke2r1}", "contradicts"},
	"misspelt choice":    {minimal + "network: {provider: calcio}", `did you mean "calico"`},
	"provider, mistyped": {minimal + "network: {provider: cilium., encapsulation: geneve, tolerations: [{operator: Exists}]}", `did you mean "cilium"`},
	"cni, mistyped":      {withConfig("cni: calcio") + "\nnetwork: {encapsulation: ipip, autodetection: kubernetes-internal-ip}", "alone or after multus"},
	"return in a regexp": {minimal + `network: {autodetection: "interface=a\rb"}`, "not a method"},
	"unknown state":      {minimal + "addons: [{name: a, builtin: local-path, state: absnet}]", `did you mean "absent"`},
	"absent namespace":   {minimal + "addons: [{name: bundler-namespace-a, state: absent}]", "never uninstalls"},
	"policy, no chart":   {minimal + "addons: [{name: a, builtin: local-path, failurePolicy: abort}]", "only a chart"},
	"unknown policy":     {minimal + "addons: [{name: a, chart: 'oci://r.test/a', failurePolicy: retyr}]", `did you mean "retry"`},
	"moved data":         {withConfig("data-dir: /srv"), "mount the other volume"},
	"old CIS profile":    {withConfig("profile: cis-1.23"), "choose cis or etcd"},
	"labels as a map":    {withConfig("kubelet-arg: {a: b}"), "key=value"},
	"role label":         {withConfig("node-label: [node-role.kubernetes.io/worker=true]"), "kubelet refuses"},
	"join on 6443":       {withConfig("server: 'https://a:6443'"), "9345"},
	"multus second":      {withConfig("cni: [canal, multus]"), "alone or after multus"},
	"two providers":      {withConfig("cni: cilium") + "\nnetwork: {provider: calico}", "contradicts"},
	"TLS by upstream":    {withRegistries("mirrors: {docker.io: {endpoint: 'https://m:5000'}}, configs: {docker.io: {tls: {insecure_skip_verify: true}}}"), `write "m:5000"`},
	"TLS without port":   {withRegistries("mirrors: {docker.io: {endpoint: 'https://m:5000'}}, configs: {m: {tls: {insecure_skip_verify: true}}}"), `write "m:5000"`},
	"rpm without os":     {head + "rke2: {version: 1.34.3, install: rpm}", "rpm.os: missing"},
	"$releasever":        {head + "rke2: {version: 1.34.3, install: rpm}\nrpm: {os: el9, repos: {name: a, url: 'https://a/$releasever', key: p.yaml}}", "write out \\$releasever"},
	"short plugins":      {minimal + "cniPlugins: {version: 1.70}", `"1.70" is not a version`},
	"decimal mode":       {minimal + "cniPlugins: {mode: 493}", "not an octal mode"},
	"ambiguous mode":     {minimal + "cniPlugins: {mode: 420}", "may be octal"},
	"lacking knob":       {minimal + "network: {provider: cilium, reporting: false}", "cilium has no such setting"},
	"canal tolerations":  {minimal + "network: {tolerations: [{operator: Exists}]}", "canal has no such setting"},
	"fractional MTU":     {minimal + "network: {mtu: 1450.5}", "whole number"},
	"host bits":          {minimal + "network: {podCIDR: 10.42.0.1/16}", "did you mean 10.42.0.0/16"},
	"overlap":            {minimal + "network: {podCIDR: 10.0.0.0/8}", "overlaps"},
	"dotted add-on":      {minimal + "addons: [{name: app-1.2, builtin: local-path}]", "first dot"},
	"packaged name":      {minimal + "addons: [{name: rke2-canal, builtin: local-path}]", "uses the name"},
	"same add-on twice":  {minimal + "addons: [{name: a, builtin: local-path}, {name: a, chart: .}]", "already used at p.yaml:4:17"},
	"local-path twice":   {minimal + "addons: [{name: a, builtin: local-path}, {name: b, builtin: local-path}]", "builtin local-path is already used"},
	"two kinds":          {minimal + "addons: [{name: a, builtin: local-path, chart: p.yaml}]", "keep one"},
	"chart lacks repo":   {minimal + "addons: [{name: a, chart: nginx, version: 1.0.0}]", "add the repository"},
	"version range":      {minimal + "addons: [{name: a, chart: 'oci://r.test/a', version: '^one'}]", "not an exact version or a range"},
	"placeholder":        {minimal + "addons: [{name: a, chart: 'oci://r.test/a', version: '%%CHART_MAJOR%%.0.0'}]", "%%CHART_MAJOR%% is a placeholder"},
	"host file as URL":   {minimal + "files: [{path: /a, url: 'file:///etc/passwd', sha256: " + sum + "}]", "https://"},
	"unpinned":           {minimal + "files: [{path: /a, url: 'https://r.test/a'}]", "must be pinned"},
	"one sum, two URLs":  {minimal + "arch: [amd64, arm64]\nfiles: [{path: /a, url: 'https://r.test/{{arch}}', sha256: " + sum + "}]", "a digest for each"},
	"relative path":      {minimal + "files: [{path: etc/a, content: x}]", "not an absolute path"},
	"climbing path":      {minimal + "files: [{path: /etc/../../a, content: x}]", `holds "\.\."`},
	"same path twice":    {minimal + "files: [{path: /a, content: x}, {path: //a, content: y}]", "already used"},
	"same name":          {withNodes("name: A."), "the name a is already used"},
	"same MAC":           {withNodes("name: b, mac: 5254.0000.000A"), "the MAC 52:54:00:00:00:0a is already used"},
	"same short MAC":     {withNodes("name: b, mac: '52:54:0:0:0:a'"), "already used"},
	"same address":       {withNodes("name: b, address: '::ffff:192.0.2.1'"), "the address 192.0.2.1 is already used"},
	"same IPv6 address":  {withNodes("name: b, address: [192.0.2.2/24, '2001:db8::1/64']", "name: c, address: [192.0.2.3/24, '2001:DB8:0::0001']"), "already used"},
	"misspelt token":     {withConfig("tokn: hunter2"), `did you mean "token"`},
	"two bootstraps":     {withNodes("name: b, bootstrap: true"), "two clusters"},
	"no bootstrap":       {minimal + "cluster: {nodes: [{name: a}, {name: b}]}", "no node starts the cluster"},
	"inside podCIDR":     {withNodes("name: b, address: 10.42.3.4/24"), "inside network.podCIDR"},
	"loopback MAC":       {withNodes("name: b, mac: '00:00:00:00:00:00'"), "loopback interface"},
	"zero gateway":       {withNodes("name: b, gateway: 0.0.0.0"), "no router can have"},
	"gateway's family":   {withNodes("name: b, address: 192.0.2.2/24, gateway: 'fe80::1'"), "must both be IPv4"},
	"foreign gateway":    {withNodes("name: b, address: 192.0.2.2/24, gateway: 192.0.3.1"), "outside the node's network"},
	"kubelet's label":    {withNodes("name: b, labels: {node-role.kubernetes.io/worker: 'true'}"), "kubelet refuses"},
	"label with space":   {withNodes("name: b, labels: {site: north hall}"), "not a valid value"},
	"unknown fact":       {withNodes("name: b, labels: {a: '{{dmi.colour}}'}"), "not a fact"},
	"taint, no effect":   {withNodes("name: b, taints: [a=b]"), "NoSchedule"},
	"server's API port":  {minimal + "cluster: {server: 'https://a.example.com:6443'}", "port 9345"},
}

func TestRefusals(t *testing.T) {
	for name, test := range refusals {
		t.Run(name, func(t *testing.T) {
			_, _, err := load(t, test.text)
			if err == nil {
				t.Fatal("accepted")
			}
			message := err.Error()
			if !regexp.MustCompile(`^p\.yaml:\d+:\d+: [^\n]+$`).MatchString(message) || !regexp.MustCompile(test.want).MatchString(message) {
				t.Errorf("want one line that matches %q, got:\n%s", test.want, message)
			}
			if strings.Contains(message, "hunter2") {
				t.Errorf("the secret is in the message: %s", message)
			}
		})
	}
}

func TestOversizeFileIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("writes a file of 16 MiB")
	}
	if _, _, err := load(t, minimal+"#"+strings.Repeat(" ", 16<<20)); err == nil || !strings.Contains(err.Error(), "limit of 16") {
		t.Error(err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(profile.Starter())
	for _, test := range refusals {
		f.Add(test.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "/dev") || strings.Contains(text, "/proc") {
			t.Skip("a profile may name any file of the host")
		}
		if p, _, err := load(t, text); (p == nil) == (err == nil) {
			t.Errorf("profile %v with error %v", p, err)
		}
	})
}
