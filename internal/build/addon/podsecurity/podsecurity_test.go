package podsecurity

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/podtest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
)

const (
	cis      = "rke2: {version: 1.34.3, config: {profile: cis}}\n"
	open     = "rke2: {version: 1.34.3}\n"
	bareSpec = "{containers: [{name: main}]}"
	barePod  = "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: " + bareSpec + "}"
	hostPod  = "{apiVersion: v1, kind: Pod, metadata: {name: host}, spec: {hostPID: true, containers: [{name: main}]}}"
	safePod  = "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}"
	safeMain = "{name: main, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}"
)

func loadProfile(t *testing.T, text string) *profile.Profile {
	t.Helper()
	name := filepath.Join(t.TempDir(), "edge.yaml")
	ocitest.Must(0, os.WriteFile(name, []byte("apiVersion: bundler/v1\nname: edge\n"+text), 0o600))
	prof, _, err := profile.Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return prof
}

func holding(a profile.Addon, objects ...string) Addon {
	out := Addon{Addon: a}
	for _, o := range ocitest.Must(kube.Parse("test", []byte("---\n"+strings.Join(objects, "\n---\n")))) {
		o.Direct = a.Chart == nil
		out.Objects = append(out.Objects, Object{o, cmp.Or(o.Namespace(), a.Namespace, "default")})
	}
	return out
}

func chart(name, namespace string, level profile.PodSecurity, objects ...string) Addon {
	return holding(profile.Addon{Name: name, Namespace: namespace, PodSecurity: level, Chart: &profile.Chart{}}, objects...)
}

func manifests(name, namespace string, level profile.PodSecurity, objects ...string) Addon {
	return holding(profile.Addon{Name: name, Namespace: namespace, PodSecurity: level, Manifests: []profile.Manifest{{}}}, objects...)
}

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}, %s}", apiVersion, kind, rest)
}

func namespace(labels string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: apps, labels: {" + strings.ReplaceAll(labels, "enforce", "pod-security.kubernetes.io/enforce") + "}}}"
}

func hook(events, o string) string {
	return strings.Replace(o, "metadata: {", "metadata: {annotations: {helm.sh/hook: '"+events+"'}, ", 1)
}

// want checks that there is one finding for each of texts, in order, whose name and message hold that text.
func want(t *testing.T, prof *profile.Profile, addons []Addon, texts ...string) {
	t.Helper()
	findings := Check(prof, prof.RKE2.Version, addons)
	if len(findings) != len(texts) {
		t.Fatalf("got %v, want %q", findings, texts)
	}
	for i, f := range findings {
		if !strings.Contains(f.String(), texts[i]) {
			t.Errorf("%q is missing from: %s", texts[i], f)
		}
	}
}

type scene struct {
	profile string
	addons  []Addon
	want    []string
}

func run(t *testing.T, scenes map[string]scene) {
	t.Helper()
	for name, s := range scenes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			want(t, loadProfile(t, s.profile), s.addons, s.want...)
		})
	}
}

func all(a ...Addon) []Addon        { return a }
func says(texts ...string) []string { return texts }

func TestAFindingNamesTheLeastLevelThatAdmitsThePod(t *testing.T) {
	t.Parallel()
	prof := loadProfile(t, cis)
	for _, c := range podtest.Cases() {
		a := chart("app", "apps", "")
		a.Objects = []Object{{Object: c.Object("apps"), In: "apps"}}
		if c.Needs != profile.Restricted {
			want(t, prof, all(a), fmt.Sprintf("that needs the level %s; give the add-on `podSecurity: %[1]s`", c.Needs))
			a.PodSecurity = c.Needs
		}
		want(t, prof, all(a))
	}
}

func TestChecksAreThoseOfTheClustersVersion(t *testing.T) {
	t.Parallel()
	pod := func(spec string) []Addon {
		return all(chart("app", "apps", "", object("v1", "Pod", "spec: {"+spec+"}")))
	}
	at := func(version string) string { return strings.Replace(cis, "1.34.3", version, 1) }
	probe := pod(safePod + ", containers: [" + strings.Replace(safeMain, "main,", "main, livenessProbe: {tcpSocket: {host: a, port: 1}},", 1) + "]")
	userNamespace := pod("hostUsers: false, securityContext: {seccompProfile: {type: RuntimeDefault}}, containers: [" + safeMain + "]")
	unmasked := pod(safePod + ", containers: [" + strings.Replace(safeMain, "allow", "procMount: Unmasked, allow", 1) + "]")
	in := func(namespace string) []Addon { return all(chart("app", namespace, "", hostPod)) }
	run(t, map[string]scene{
		"a probe's host in 1.33":     {at("1.33.5"), probe, nil},
		"a probe's host in 1.34":     {cis, probe, says("probe or lifecycle host")},
		"a label pins older checks":  {cis, append(all(manifests("ns", "", "", namespace("enforce-version: v1.33"))), probe...), nil},
		"a label asks for newer":     {at("1.33.5"), append(all(manifests("ns", "", "", namespace("enforce-version: v1.34"))), probe...), nil},
		"a user namespace in 1.34":   {cis, userNamespace, says("runAsNonRoot")},
		"a user namespace in 1.35":   {at("1.35.1"), userNamespace, nil},
		"procMount is dropped":       {at("1.32.5"), unmasked, nil},
		"kube-system":                {cis, in("kube-system"), nil},
		"tigera-operator":            {cis, in("tigera-operator"), nil},
		"the former exemption":       {at("1.34.5"), in("cis-operator-system"), nil},
		"the former exemption ended": {at("1.34.6"), in("cis-operator-system"), says("hostPID")},
		"its successor":              {at("1.34.6"), in("compliance-operator-system"), nil},
		"before its successor":       {at("1.34.5"), in("compliance-operator-system"), says("hostPID")},
	})
}

func TestEveryKindOfWorkloadIsJudged(t *testing.T) {
	t.Parallel()
	const template = "spec: {template: {spec: " + bareSpec + "}}"
	scenes := map[string]scene{}
	for kind, o := range map[string][2]string{
		"Deployment": {"apps/v1", template}, "DaemonSet": {"apps/v1", template}, "StatefulSet": {"apps/v1", template}, "ReplicaSet": {"apps/v1", template},
		"ReplicationController": {"v1", template}, "Job": {"batch/v1", template}, "CronJob": {"batch/v1", "spec: {jobTemplate: {" + template + "}}"},
		"Rollout": {"argoproj.io/v1alpha1", template}, "ScaledJob": {"keda.sh/v1alpha1", "spec: {jobTargetRef: {template: {spec: " + bareSpec + "}}}"},
	} {
		scenes[kind] = scene{cis, all(chart("app", "apps", "", object(o[0], kind, o[1]))), says("waive: pod-security/app/" + kind + "/x")}
	}
	scenes["another group's kind"] = scene{cis, all(chart("app", "apps", "", object("example.com/v1", "Deployment", template))), nil}
	scenes["a claim replaces a volume"] = scene{cis, all(chart("app", "apps", "", object("apps/v1", "StatefulSet", "spec: {volumeClaimTemplates: [{metadata: {name: v}}], "+
		"template: {spec: {"+safePod+", volumes: [{name: v, hostPath: {path: /}}], containers: ["+safeMain+"]}}}"))), nil}
	scenes["an annotation of the template"] = scene{cis, all(chart("app", "apps", "baseline", object("batch/v1", "Job",
		"spec: {template: {metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/main: unconfined}}, spec: "+bareSpec+"}}"))), says("AppArmor")}
	scenes["a hook"] = scene{cis, all(chart("app", "apps", "", hook("test,post-upgrade", barePod))), says("Pod/p")}
	scenes["a test hook"] = scene{cis, all(chart("app", "apps", "", hook("test", barePod))), nil}
	scenes["a test hook that RKE2 applies"] = scene{cis, all(manifests("app", "apps", "", hook("test", barePod))), says("Pod/p")}
	scenes["two renders"] = scene{cis, all(chart("app", "apps", "", barePod, strings.Replace(hostPod, "host}", "p}", 1))), says("needs the level privileged")}
	scenes["the remedy suits all pods"] = scene{cis, all(chart("app", "apps", "", barePod, hostPod)), says("`podSecurity: privileged`, which other pods there need", "Pod/host")}
	run(t, scenes)
}

func TestThePodsOfKnownControllersAreJudged(t *testing.T) {
	t.Parallel()
	deployment := func(name, labels, image string) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {template: {metadata: {labels: {%s}}, spec: {%s, containers: [%s]}}}}",
			name, labels, safePod, strings.Replace(safeMain, "main,", "main, image: '"+image+"',", 1))
	}
	with := func(objects ...string) []Addon { return all(chart("app", "apps", "", objects...)) }
	gpu := func(spec string) []Addon {
		return all(chart("gpu", "gpu", "", deployment("op", "app: gpu-operator", "op:1")), manifests("policy", "", "", object("nvidia.com/v1", "ClusterPolicy", spec)))
	}
	rook, ceph := deployment("rook-ceph-operator", "", "ceph:1"), object("ceph.rook.io/v1", "CephCluster", "spec: {external: {enable: true}}")
	helm := func(spec string) []Addon { return with(object("helm.cattle.io/v1", "HelmChart", "spec: {"+spec+"}")) }
	prometheus := func(spec string) []Addon {
		return with(object("monitoring.coreos.com/v1", "Prometheus", "spec: {"+spec+"}"))
	}
	run(t, map[string]scene{
		"local-path":                {cis, with(object("v1", "ConfigMap", "data: {helperPod.yaml: 'kind: Pod'}")), says("helper pod from ConfigMap/x")},
		"a Plan":                    {cis, with(object("upgrade.cattle.io/v1", "Plan", "spec: {}")), says("the Jobs of Plan/x")},
		"later Plans":               {cis, with(deployment("c", "", "reg.test:5000/rancher/system-upgrade-controller:v1@sha256:00")), says("every Plan for Deployment/c")},
		"a similar image":           {cis, with(deployment("c", "", "reg.test/system-upgrade-controller/metrics:v1")), nil},
		"the GPU operator":          {cis, gpu("spec: {}"), says("ClusterPolicy/x in the namespace gpu")},
		"it labels its namespace":   {cis, gpu("spec: {psa: {enabled: true}}"), nil},
		"KubeVirt":                  {cis, with(object("kubevirt.io/v1", "KubeVirt", "spec: {}")), says("virt-handler")},
		"Rook alone":                {cis, with(rook), nil},
		"Ceph":                      {cis, with(object("ceph.rook.io/v1", "CephCluster", "spec: {}")), says("OSDs")},
		"an external Ceph":          {cis, with(rook, ceph), says("CSI plugins of Deployment/rook-ceph-operator")},
		"without drivers":           {cis, with(rook, ceph, object("v1", "ConfigMap", "data: {ROOK_CSI_DISABLE_DRIVER: 'true'}")), nil},
		"a Helm Job":                {cis, helm(""), nil},
		"a bootstrap Helm Job":      {cis, helm("bootstrap: true"), says("hostNetwork")},
		"a Helm Job's own context":  {cis, helm("securityContext: {runAsUser: 1}"), says("allowPrivilegeEscalation")},
		"a bare Prometheus":         {cis, prometheus(""), says("runAsNonRoot")},
		"a hardened Prometheus":     {cis, prometheus(safePod + ", containers: [{name: config-reloader, securityContext: {runAsUser: 1}}]"), nil},
		"a sidecar of a Prometheus": {cis, prometheus(safePod + ", containers: [{name: proxy}]"), says(`container "proxy"`)},
	})
}

func TestLabelsCountWhereverTheyAreSet(t *testing.T) {
	t.Parallel()
	app, privileged := chart("app", "apps", "", hostPod), namespace("enforce: privileged")
	run(t, map[string]scene{
		"nothing is enforced":       {open, all(app), nil},
		"profile etcd":              {strings.Replace(cis, "cis", "etcd", 1), all(app), nil},
		"an agent's profile":        {"rke2: {version: 1.34.3, role: agent, config: {profile: cis}}", all(app), says("`profile: cis` enforces restricted")},
		"a label without cis":       {open, all(app, manifests("ns", "", "", namespace("enforce: baseline"))), says("the Namespace in the add-on ns enforces baseline")},
		"podSecurity without cis":   {open, all(app, chart("b", "apps", "baseline")), says("set `podSecurity: privileged` on b")},
		"another add-on's manifest": {cis, all(app, manifests("ns", "", "", privileged)), nil},
		"another add-on's key":      {cis, all(app, chart("b", "apps", "privileged")), nil},
		"a file":                    {cis + "files: [{path: /var/lib/rancher/rke2/server/manifests/ns.yaml, content: '" + privileged + "'}]", all(app), nil},
		"the chart's template":      {cis, all(chart("app", "apps", "", hostPod, privileged)), nil},
		"a hook before that":        {cis, all(chart("app", "apps", "", hook("pre-install", hostPod), privileged)), says("Pod/host")},
		"a bare copy":               {cis, all(app, manifests("a", "", "", privileged), manifests("b", "", "", namespace(""))), says("add-on b has removed the label")},
		"the key over a manifest":   {cis, all(manifests("app", "apps", "privileged", hostPod, namespace("enforce: restricted"))), nil},
		"a pod elsewhere":           {cis, all(chart("app", "other", "privileged", strings.Replace(hostPod, "host}", "host, namespace: apps}", 1))), says("`namespace: apps`")},
		"a misspelt level":          {open, all(manifests("ns", "", "", namespace("enforce: Privileged"))), says("waive: pod-security/ns/Namespace/apps")},

		"a chart creates its namespace":  {cis, all(chart("app", "apps", "privileged", hostPod, namespace(""))), nil},
		"with the same level":            {cis, all(chart("app", "apps", "privileged", hostPod, privileged)), nil},
		"with another level":             {cis, all(chart("app", "apps", "baseline", privileged)), says("overwrite each other")},
		"as a hook":                      {cis, all(chart("app", "apps", "baseline", hook("pre-install", namespace("")))), says("delete and replace")},
		"which another add-on labels":    {cis, all(chart("app", "apps", "", namespace("")), chart("b", "apps", "baseline")), says("set podSecurity on app alone")},
		"a chart creates another's, too": {cis, all(chart("app", "other", "", namespace("")), chart("b", "apps", "baseline")), says("turn that Namespace off")},
	})
}

func TestADeliveredAdmissionConfigurationDecides(t *testing.T) {
	t.Parallel()
	const (
		setting  = "profile: cis, pod-security-admission-config-file: /etc/psa.yaml"
		head     = "{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: ["
		settings = "{apiVersion: pod-security.admission.config.k8s.io/v1, kind: PodSecurityConfiguration, defaults: {enforce: baseline}, exemptions: {namespaces: [kube-system]}}"
		baseline = head + "{name: PodSecurity, configuration: " + settings + "}]}"
		refused  = "/etc/psa.yaml enforces baseline"
	)
	text := func(config string, files ...string) string {
		return "rke2: {version: 1.34.3, config: {" + config + "}}\nfiles: [" + strings.Join(files, ", ") + "]\n"
	}
	file := func(path, content string) string {
		return fmt.Sprintf("{path: %s, content: %q}", path, "---\n"+content)
	}
	changed := func(from, to string) string {
		return text(setting, file("/etc/psa.yaml", strings.Replace(baseline, from, to, 1)))
	}
	psa, app := file("/etc/psa.yaml", baseline), all(chart("app", "apps", "", barePod, hostPod))
	sandboxed := all(chart("app", "apps", "", strings.Replace(hostPod, "hostPID", "runtimeClassName: vm, hostPID", 1)))
	run(t, map[string]scene{
		"by RKE2's setting":        {text(setting, psa), app, says(refused)},
		"by a flag":                {text("kube-apiserver-arg: [--admission-control-config-file=/etc/psa.yaml]", psa), app, says(refused)},
		"through a mount":          {text("kube-apiserver-arg+: admission-control-config-file=/in/psa.yaml, kube-apiserver-extra-mount: '/etc:/in'", psa), app, says("enforces baseline")},
		"by a drop-in":             {text("", psa, file("/etc/rancher/rke2/config.yaml.d/psa.yaml", "pod-security-admission-config-file: /etc/psa.yaml")), app, says(refused)},
		"in a second file":         {text(setting, file("/etc/psa.yaml", head+"{name: PodSecurity, path: inner.yaml}]}"), file("/etc/inner.yaml", settings)), app, says("/etc/inner.yaml enforces")},
		"RKE2 overwrites it":       {text("profile: cis", file("/etc/rancher/rke2/rke2-pss.yaml", baseline)), app, says("Pod/p", "Pod/host")},
		"without the plugin":       {text(setting, file("/etc/psa.yaml", head+"]}")), app, nil},
		"the plugin is off":        {text("profile: cis, kube-apiserver-arg: ['disable-admission-plugins=LimitRanger,PodSecurity']"), app, nil},
		"an exempt namespace":      {changed("kube-system", "kube-system, apps"), app, nil},
		"an exempt class":          {changed("namespaces:", "runtimeClasses: [vm], namespaces:"), sandboxed, nil},
		"an exempt user":           {changed("namespaces:", "usernames: ['system:serviceaccount:kube-system:helm-app'], namespaces:"), app, nil},
		"kube-system is not":       {changed("kube-system", "apps"), app, says("waive: pod-security/rke2/Namespace/kube-system")},
		"a misspelt level":         {changed("baseline", "basline"), app, says("would not start")},
		"braces that are not JSON": {text(setting, strings.Replace(psa, `---\n`, "", 1)), app, says("read as JSON")},
		"a misspelt key":           {changed("defaults", "default"), app, says("would not start")},
		"only the inner object":    {text(setting, file("/etc/psa.yaml", settings)), app, says("must be an AdmissionConfiguration")},
	})
	for name, files := range map[string]string{
		"missing": "", "for agents": strings.Replace(psa, "{", "{role: agent, ", 1), "a template": "{path: /etc/psa.yaml, template: true, content: '{{ .Name }}'}",
	} {
		prof := loadProfile(t, text(setting, files))
		want(t, prof, app)
		want(t, prof, all(chart("app", "apps", "baseline", hostPod)), "podSecurity enforces baseline")
		if warnings := Warnings(prof, prof.RKE2.Version); len(warnings) != 1 || !strings.Contains(warnings[0], "cannot read /etc/psa.yaml") {
			t.Errorf("%s: got the warnings %q", name, warnings)
		}
	}
}
