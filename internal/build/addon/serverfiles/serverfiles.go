// Package serverfiles reads the files that a profile gives to servers, as far as their text is known at the build.
package serverfiles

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

// All returns the files that servers get, sorted by path. Any node may be made a server, whatever the profile's
// role and inventory say, so these always count.
func All(prof *profile.Profile) []profile.File {
	files := slices.DeleteFunc(slices.Clone(prof.Files), func(f profile.File) bool { return f.Role == rke2.Agent })
	slices.SortFunc(files, func(a, b profile.File) int { return strings.Compare(a.Path, b.Path) })
	return files
}

// At returns the text of the file that servers get at a path, if the profile alone shows it.
func At(prof *profile.Profile, name string) (text []byte, known bool) {
	for _, f := range All(prof) {
		if f.Path == path.Clean(name) {
			return Text(f)
		}
	}
	return nil, false
}

// Text returns a file's text. It is not known if the file is a download, or a template with actions in it.
func Text(f profile.File) (text []byte, known bool) {
	text = []byte(f.Content)
	if f.From != nil {
		var err error
		if text, err = textfile.ReadFile(f.From.Host, maxFile); err != nil {
			return nil, false
		}
	}
	return text, f.URL == "" && (!f.Template || !bytes.Contains(text, []byte("{{")))
}

// DropIn is a file that RKE2 reads after its main configuration.
type DropIn struct {
	Path string
	Text []byte
	// Known is false if servers get another text, as with a template. Settings then has only what Text shows.
	Known    bool
	Settings rke2.Config
}

// DropIns returns the servers' drop-ins in the order in which RKE2 reads them.
func DropIns(prof *profile.Profile) (dropIns []DropIn) {
	for _, f := range All(prof) {
		if path.Dir(f.Path) == rke2.ConfigFile+".d" && slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(path.Ext(f.Path))) {
			text, known := Text(f)
			dropIns = append(dropIns, DropIn{f.Path, text, known, settingsIn(f.Path, text)})
		}
	}
	return dropIns
}

// Merge lays settings over config as RKE2 does, which appends to a setting if its key ends in a plus sign.
func Merge(config, settings rke2.Config) {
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
