package podsecurity

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	admissionapi "k8s.io/pod-security-admission/admission/api"
	"k8s.io/pod-security-admission/admission/api/load"
	"k8s.io/pod-security-admission/admission/api/validation"
	"k8s.io/pod-security-admission/api"
	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/build/addon/serverfiles"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	apiServer  = "kube-apiserver"
	pluginName = "PodSecurity"
)

// admission is the API server's configuration of Pod Security.
type admission struct {
	// defaults applies to a namespace without labels, and source says where it is set.
	defaults api.LevelVersion
	source   string
	exempt   admissionapi.PodSecurityExemptions
	disabled bool
	// unread names a file that decides all this, but that the build cannot read. defaults then admits every pod.
	unread string
}

var admitAll = api.LevelVersion{Level: api.LevelPrivileged, Version: api.LatestVersion()}

// readAdmission returns the servers' configuration, or an error if their API server would not start with it.
func readAdmission(prof *profile.Profile, version rke2.Version) (admission, error) {
	config, unread := serverConfig(prof, version)
	if unread != "" {
		return admission{defaults: admitAll, unread: unread}, nil
	}
	flags, setting := config.Flags(apiServer), config.Last("pod-security-admission-config-file")
	if slices.Contains(strings.Split(flags["disable-admission-plugins"], ","), pluginName) {
		return admission{disabled: true}, nil
	}
	// The user's flag comes after RKE2's own, and so overrides it.
	name := flags["admission-control-config-file"]
	if name == "" {
		name = setting
	}
	switch {
	case name != "" && (setting != "" || path.Clean(name) != rke2.DefaultAdmissionFile):
		found, err := readAdmissionFile(prof, config, name)
		if err != nil {
			return admission{}, fmt.Errorf("the API server would not start with the admission configuration %s: %w; correct it in files", name, err)
		}
		return found, nil
	case config.Last("profile") == "cis":
		return admission{
			defaults: api.LevelVersion{Level: api.LevelRestricted, Version: api.LatestVersion()}, source: "`profile: cis`",
			exempt: admissionapi.PodSecurityExemptions{Namespaces: version.CISExemptNamespaces()},
		}, nil
	}
	return admission{defaults: admitAll}, nil
}

// serverConfig returns the servers' settings, with the profile's drop-ins merged over them. unread names a drop-in that
// has to do with admission, but whose final text is not known.
func serverConfig(prof *profile.Profile, version rke2.Version) (_ rke2.Config, unread string) {
	config := rke2.Config{}
	serverfiles.Merge(config, prof.ServerConfig(version))
	for _, dropIn := range serverfiles.DropIns(prof) {
		if dropIn.Known {
			serverfiles.Merge(config, dropIn.Settings)
		} else if bytes.Contains(dropIn.Text, []byte("admission-")) {
			return nil, dropIn.Path
		}
	}
	return config, ""
}

// plugin is one entry of an AdmissionConfiguration. Path is read only if Configuration is missing.
type plugin struct {
	Name, Path    string
	Configuration json.RawMessage
}

func readAdmissionFile(prof *profile.Profile, config rke2.Config, name string) (admission, error) {
	text, known := serverfiles.At(prof, config.HostPath(apiServer, name))
	if !known {
		return admission{defaults: admitAll, unread: name}, nil
	}
	entry, err := pluginIn(text)
	if err != nil {
		return admission{}, err
	}
	text = entry.Configuration
	if string(text) == "null" {
		text = nil
	}
	if text == nil && entry.Path != "" {
		if !path.IsAbs(entry.Path) {
			entry.Path = path.Join(path.Dir(name), entry.Path)
		}
		name = entry.Path
		text, known = serverfiles.At(prof, config.HostPath(apiServer, name))
		if !known {
			return admission{defaults: admitAll, unread: name}, nil
		}
	}
	settings, err := load.LoadFromData(text)
	if err != nil {
		return admission{}, err
	}
	if err := validation.ValidatePodSecurityConfiguration(settings).ToAggregate(); err != nil {
		return admission{}, err
	}
	policy, err := admissionapi.ToPolicy(settings.Defaults)
	return admission{defaults: policy.Enforce, source: name, exempt: settings.Exemptions}, err
}

// pluginIn returns the entry for Pod Security, which is empty if the configuration has none.
func pluginIn(text []byte) (plugin, error) {
	var file struct {
		APIVersion, Kind string
		Plugins          []plugin
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && !json.Valid(text) {
		return plugin{}, errors.New("a file that starts with { is read as JSON, and this is not")
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		return plugin{}, err
	}
	if file.Kind != "AdmissionConfiguration" || file.APIVersion != "apiserver.config.k8s.io/v1" && file.APIVersion != "apiserver.k8s.io/v1alpha1" {
		return plugin{}, errors.New("it must be an AdmissionConfiguration of apiserver.config.k8s.io/v1, with the settings of PodSecurity under plugins")
	}
	if i := slices.IndexFunc(file.Plugins, func(p plugin) bool { return p.Name == pluginName }); i >= 0 {
		return file.Plugins[i], nil
	}
	return plugin{}, nil
}
