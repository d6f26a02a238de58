package host

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// ConfigFiles lists RKE2's configuration files in the order in which it reads them. The first may not exist.
func ConfigFiles(files Files) ([]string, error) {
	const dropIns = rke2.ConfigFile + ".d"
	found := []string{rke2.ConfigFile}
	names, err := files.List(dropIns)
	for _, name := range names {
		if kind := strings.ToLower(path.Ext(name)); kind == ".yaml" || kind == ".yml" {
			found = append(found, dropIns+"/"+name)
		}
	}
	return found, err
}

// ReadConfig merges the files as RKE2 does: a later key replaces an earlier one, and "key+" appends to it.
// It leaves out JoinDropIn, which is no part of the node's own settings.
func ReadConfig(files Files) (rke2.Config, error) {
	names, err := ConfigFiles(files)
	if err != nil {
		return nil, err
	}
	config := rke2.Config{}
	for _, name := range names {
		if name == JoinDropIn {
			continue
		}
		text, err := files.Read(name)
		if err != nil {
			return nil, err
		}
		if err := mergeConfig(config, name, text); err != nil {
			return nil, err
		}
	}
	return config, nil
}

// ParseConfig reads one file of settings.
func ParseConfig(file, text string) (rke2.Config, error) {
	config := rke2.Config{}
	return config, mergeConfig(config, file, text)
}

func mergeConfig(config rke2.Config, file, text string) error {
	// RKE2 decodes into a MapSlice too, which keeps repeated keys in their order.
	var document yaml.MapSlice
	err := yaml.Unmarshal([]byte(text), &document)
	// Valid YAML that is not a mapping holds no settings.
	if _, notMapping := errors.AsType[*yaml.TypeError](err); err != nil && !notMapping {
		return failure.Input.Errorf("%s on the node: %w; correct it, since RKE2 cannot read it either", file, err)
	}
	for _, item := range document {
		key, appends := strings.CutSuffix(scalarText(item.Key), "+")
		value := settingValue(item.Value)
		if value.List && slices.Contains([]string{dataDirKey, snapshotDirKey, datastoreKey}, key) {
			return failure.Input.Errorf("%s on the node: give %s one value", file, key)
		}
		if appends {
			value = rke2.List(slices.Concat(config[key].Items, value.Items)...)
		}
		config[key] = value
	}
	return nil
}

// settingValue returns an empty list for a mapping, which no setting takes.
func settingValue(decoded any) rke2.Value {
	switch decoded := decoded.(type) {
	case yaml.MapSlice:
		return rke2.List()
	case []any:
		var items []string
		for _, item := range decoded {
			items = append(items, scalarText(item))
		}
		return rke2.List(items...)
	}
	return rke2.Scalar(scalarText(decoded))
}

// scalarText prints a decoded value as RKE2 passes it to its flag, so that `yes` becomes "true".
func scalarText(decoded any) string {
	if decoded == nil {
		return ""
	}
	return fmt.Sprint(decoded)
}

const (
	dataDirKey     = "data-dir"
	snapshotDirKey = "etcd-snapshot-dir"
	datastoreKey   = "datastore-endpoint"
	serverKey      = "server"
)

// settings is the part of a node's RKE2 configuration that says where its state is.
type settings struct {
	DataDir, SnapshotDir, Datastore string
	EtcdDisabled                    bool
}

func (s settings) runsEtcd() bool { return s.Datastore == "" && !s.EtcdDisabled }

func (s settings) db(name string) string { return path.Join(s.DataDir, "server/db", name) }

func settingsOf(config rke2.Config) settings {
	return settings{cmp.Or(config.Last(dataDirKey), layout.DataDir), config.Last(snapshotDirKey), config.Last(datastoreKey), config.IsOn("disable-etcd")}
}

func (h *Host) settings() (settings, error) {
	config, err := ReadConfig(h)
	return settingsOf(config), err
}
