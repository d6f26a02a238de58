package podsecurity

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// maxFile limits what is read of one of the profile's files. A larger one counts as unreadable.
const maxFile = 16 << 20

// serverFiles returns the files that servers get, sorted by path. Any node may be made a server, whatever the profile's
// role and inventory say, so these always count.
func serverFiles(prof *profile.Profile) []profile.File {
	files := slices.DeleteFunc(slices.Clone(prof.Files), func(f profile.File) bool { return f.Role == rke2.Agent })
	slices.SortFunc(files, func(a, b profile.File) int { return strings.Compare(a.Path, b.Path) })
	return files
}

// delivered returns the text of the file that servers get at a path, if the profile alone shows it.
func delivered(prof *profile.Profile, name string) (text []byte, known bool) {
	for _, f := range serverFiles(prof) {
		if f.Path == path.Clean(name) {
			return textOf(f)
		}
	}
	return nil, false
}

// textOf returns a file's text. It is not known if the file is a download, or a template with actions in it.
func textOf(f profile.File) (text []byte, known bool) {
	text = []byte(f.Content)
	if f.From != nil {
		var err error
		if text, err = textfile.ReadFile(f.From.Host, maxFile); err != nil {
			return nil, false
		}
	}
	return text, f.URL == "" && (!f.Template || !bytes.Contains(text, []byte("{{")))
}

// serverConfig returns the servers' settings, with the profile's drop-ins merged over them. unread names a drop-in that
// has to do with admission, but whose final text is not known.
func serverConfig(prof *profile.Profile, version rke2.Version) (_ rke2.Config, unread string) {
	config := rke2.Config{}
	merge(config, prof.ServerConfig(version))
	for _, f := range serverFiles(prof) {
		if path.Dir(f.Path) != rke2.ConfigFile+".d" || !slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(f.Path))) {
			continue
		}
		text, known := textOf(f)
		if known {
			merge(config, settingsIn(f.Path, text))
		} else if bytes.Contains(text, []byte("admission-")) {
			return nil, f.Path
		}
	}
	return config, ""
}

// merge lays settings over config as RKE2 does, which appends to a setting if its key ends in a plus sign.
func merge(config, settings rke2.Config) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		name, appends := strings.CutSuffix(key, "+")
		if appends {
			config[name] = rke2.List(slices.Concat(config[name].Items, settings[key].Items)...)
		} else {
			config[name] = settings[key]
		}
	}
}

// settingsIn reads a drop-in. One that is malformed holds no settings here, and fails the build elsewhere.
func settingsIn(name string, text []byte) rke2.Config {
	settings := rke2.Config{}
	documents, _ := kube.Documents(name, text)
	if len(documents) == 0 {
		return settings
	}
	fields, _ := documents[0].Value.(kube.Fields)
	for key, value := range fields {
		list, isList := value.([]any)
		if !isList && value != nil {
			list = []any{value}
		}
		var items []string
		for _, item := range list {
			items = append(items, fmt.Sprint(item))
		}
		settings[key] = rke2.List(items...)
	}
	return settings
}
