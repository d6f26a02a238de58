package profile

import (
	"cmp"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/rke2"
)

var addonsShape = named("addons", "Software that the cluster installs when it starts. Each add-on has one of chart, manifests and builtin.",
	text("name", "The name of the Helm release and of the manifest file: up to 50 lower-case letters, digits or '-'."),
	boolean("enabled", "Set to false to drop an add-on inherited through extends. This does not uninstall it; use state for that. Default: true."),
	text("state", "Set to absent to uninstall the add-on, which then needs no chart, manifests or builtin. Default: present.", "present", "absent"),
	text("namespace", "The namespace to install into. Default: default for a chart, and local-path-storage for local-path."),
	podSecurityShape,
	text("repo", "A Helm repository: an https:// URL or an oci:// prefix."),
	text("chart", "The chart's name in repo, an oci:// reference, the URL of an archive, or the path of an archive or directory."),
	text("version", "The chart's exact version, or a range such as ^1.2, of which the lock pins the newest. Default: the newest."),
	free("values", "The chart's values. They override valuesFiles."),
	texts("valuesFiles", "Paths of values files. Later files override earlier ones."),
	text("keyring", "The path of a file of public keys, one of which must have signed the chart's provenance file."),
	listOf("lookup", "Objects that the chart's lookup calls will find in the cluster.", free("", "")),
	texts("apiVersions", "APIs that the cluster serves although no add-on provides them, as group/version or group/version/Kind."),
	boolean("bootstrap", "Install the chart before the nodes are Ready, as a CNI or a cloud controller needs. Default: false."),
	text("timeout", "How long one Helm operation may take, such as 10m."),
	text("failurePolicy", "What to do when an install or upgrade of the chart fails. Default: retry, which never uninstalls.", "retry", "abort", "reinstall"),
	listOf("manifests", "Plain Kubernetes manifests: files, directories or URLs.", short(object("", "",
		text("url", "The URL of the manifest."),
		text("sha256", "The manifest's SHA-256. If omitted, the lock pins whatever is first downloaded."),
	))),
	text("builtin", "An add-on whose manifests are built into bundler.", "local-path"),
	text("claimRoot", "For local-path: the directory on each node that holds the volumes. Default: /opt/local-path-provisioner."),
	boolean("defaultClass", "For local-path: make its StorageClass the cluster's default. Default: false."),
	text("image", "For local-path: the provisioner's image, instead of the built-in default."),
	text("helperImage", "For local-path: the helper pod's image, instead of the built-in default."),
)

var (
	// The Helm controller names its Job helm-install-<name>, which must fit in 63 characters.
	addonPattern     = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,48}[a-z0-9])?$`)
	namespacePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	// RKE2 overwrites the manifests of its own charts at each start. The last four names have a meaning in the lock.
	reservedPattern = regexp.MustCompile(`^(rke2-(canal|calico|cilium|flannel|multus|coredns|ingress-nginx|traefik|metrics-server|runtimeclasses|snapshot-.*)(-crd|-config)?|rancher-vsphere-c[ps]i|harvester-(cloud-provider|csi-driver)|rke2|rpm|images|include)$`)
	ownFilePattern  = regexp.MustCompile(`^(bundler-namespace|00-bundler-crds)-`)
	chartPattern    = regexp.MustCompile(`^[A-Za-z0-9][-A-Za-z0-9_./]*$`)
	apiPattern      = regexp.MustCompile(`^([a-z0-9.-]+/)?v\d[a-z0-9]*(/[A-Z]\w*)?$`)

	chartKeys     = []string{"repo", "version", "values", "valuesFiles", "keyring", "lookup", "bootstrap", "timeout", "failurePolicy"}
	localPathKeys = []string{"claimRoot", "defaultClass", "image", "helperImage"}
)

func (l *loader) addons(v value) []Addon {
	var addons []Addon
	names := distinct{}
	for _, item := range objects(v) {
		if item.Get("enabled").IsSet() && !item.Get("enabled").Bool() {
			continue
		}
		switch name := item.Get("name"); {
		case !required(name, "name the add-on"):
		case !addonPattern.MatchString(name.Text()):
			name.Errorf("%.80q cannot name an add-on; use up to 50 lower-case letters, digits or -, since RKE2 reads a manifest's name only up to its first dot", name.Text())
		case reservedPattern.MatchString(name.Text()):
			name.Errorf("RKE2 or bundler uses the name %s itself; choose another", name.Text())
		default:
			names.claim(name, "name", name.Text())
		}
		addon := l.addon(item)
		addon.PodSecurity = readPodSecurity(item.Get("podSecurity"), addon, addons)
		addons = append(addons, addon)
		if builtin := item.Get("builtin"); builtin.IsSet() {
			names.claim(builtin, "builtin", strings.ToLower(builtin.Text()))
		}
	}
	return addons
}

func (l *loader) addon(v value) Addon {
	addon := Addon{At: v.At(), Name: v.Get("name").Text(), Namespace: v.Get("namespace").Text()}
	addon.Absent = yamldoc.OneOf(v.Get("state"), "present", "present", "absent") == "absent"
	if addon.Absent && ownFilePattern.MatchString(addon.Name) {
		v.Get("name").Errorf("%s is the name of a file of namespaces or CRDs, which bundler never uninstalls; delete those objects with kubectl", addon.Name)
	}
	if addon.Namespace != "" && !namespacePattern.MatchString(addon.Namespace) {
		v.Get("namespace").Errorf("%.80q cannot name a namespace; use up to 63 lower-case letters, digits or -", addon.Namespace)
	}
	for _, api := range v.Get("apiVersions").Items() {
		if !apiPattern.MatchString(api.Text()) {
			api.Errorf("%.80q is not an API such as monitoring.coreos.com/v1 or monitoring.coreos.com/v1/ServiceMonitor", api.Text())
		}
		addon.APIVersions = append(addon.APIVersions, api.Text())
	}
	kind := source(v, "chart", "manifests", "builtin")
	switch kind {
	case "":
		if !addon.Absent {
			v.Errorf("an add-on needs a chart, manifests or a builtin")
		}
		return addon
	case "chart":
		addon.Chart, addon.Namespace = l.chart(v), cmp.Or(addon.Namespace, "default")
	case "manifests":
		addon.Manifests = l.manifests(v.Get("manifests"))
		refuse(v, "only a chart has this setting", chartKeys...)
	case "builtin":
		refuse(v, "only a chart has this setting; local-path has "+words.Either(localPathKeys), chartKeys...)
		yamldoc.OneOf(v.Get("builtin"), "", "local-path")
		addon.Namespace = cmp.Or(addon.Namespace, "local-path-storage")
		addon.LocalPath = &LocalPath{
			ClaimRoot: nodePath(v.Get("claimRoot"), "/opt/local-path-provisioner"), DefaultClass: v.Get("defaultClass").Bool(),
			Image: imageName(v.Get("image")), HelperImage: imageName(v.Get("helperImage")),
		}
	}
	if kind != "builtin" {
		refuse(v, "only `builtin: local-path` has this setting", localPathKeys...)
	}
	return addon
}

func (l *loader) chart(v value) *Chart {
	c := &Chart{Version: v.Get("version").Text(), Keyring: l.file(v.Get("keyring")), Bootstrap: v.Get("bootstrap").Bool()}
	c.FailurePolicy = yamldoc.OneOf(v.Get("failurePolicy"), rke2.Retry, rke2.Retry, rke2.Abort, rke2.Reinstall)
	l.chartSource(v, c)
	c.checkVersion(v)
	c.Timeout = duration(v.Get("timeout"), time.Second, math.MaxInt64, "with a unit, such as 90s or 10m")
	c.Values = l.addonValues(v)
	for _, object := range objects(v.Get("lookup")) {
		required(object.Get("apiVersion"), "give the object's API, such as v1")
		required(object.Get("kind"), "give the object's kind, such as Secret")
		required(object.Get("metadata").Get("name"), "name the object")
		c.Lookup = append(c.Lookup, object.Data())
	}
	return c
}

func (l *loader) chartSource(v value, c *Chart) {
	chart, repo := v.Get("chart"), v.Get("repo")
	switch {
	case repo.IsSet():
		c.Repo, c.Name = strings.TrimRight(strings.TrimSuffix(address(repo, "https", "http", "oci"), "/index.yaml"), "/"), chart.Text()
		if !chartPattern.MatchString(c.Name) {
			chart.Errorf("with repo, this is the chart's name there; remove repo to give a path or an address")
		}
	case strings.HasPrefix(chart.Text(), "oci://"):
		full := strings.TrimRight(address(chart, "oci"), "/")
		cut := strings.LastIndex(full, "/")
		name, tag, tagged := strings.Cut(full[cut+1:], ":")
		c.Repo, c.Name = full[:max(cut, 0)], name
		tag = strings.ReplaceAll(tag, "_", "+")
		switch {
		case cut < len("oci://") || !chartPattern.MatchString(name):
			chart.Errorf("this is not a chart's address such as oci://registry.example.com/charts/app; the lock pins its digest")
		case tagged && c.Version != "" && c.Version != tag:
			v.Get("version").Errorf("contradicts the tag %s in chart; remove one of them", tag)
		case tagged:
			c.Version = tag
		}
	case strings.Contains(chart.Text(), "://"):
		c.URL = address(chart, "https", "http")
	default:
		if !strings.ContainsAny(chart.Text(), "/.") && v.Get("version").IsSet() {
			repo.Errorf("missing; add the repository of the chart %.60q, or write ./%.60s for a directory", chart.Text(), chart.Text())
			return
		}
		local, _ := l.path(chart)
		c.Local = &local
	}
}

func (l *loader) manifests(v value) []Manifest {
	var manifests []Manifest
	for _, item := range v.Items() {
		switch {
		case item.IsMap():
			if required(item.Get("url"), "give the manifest's URL, or write a local path directly as the list item") {
				manifests = append(manifests, Manifest{URL: address(item.Get("url"), "https", "http"), Digest: digest(item.Get("sha256"))})
			}
		case strings.Contains(item.Text(), "://"):
			manifests = append(manifests, Manifest{URL: address(item, "https", "http")})
		default:
			local, _ := l.path(item)
			manifests = append(manifests, Manifest{Local: &local})
		}
	}
	if len(v.Items()) == 0 {
		v.Errorf("the list is empty; name a file, a directory or a URL")
	}
	return manifests
}
