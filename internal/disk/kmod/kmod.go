// Package kmod loads the kernel modules in an initrd, by name or by matching the devices present.
package kmod

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// IndexFile is the path of the Index, relative to the initrd's root.
const IndexFile = "modules/index.json"

// File is where the initrd holds a module, uncompressed.
func File(name string) string { return "modules/" + name + ".ko" }

// Index describes the modules of an initrd.
type Index struct {
	Version int `json:"version"`
	// Always lists what is loaded whatever the hardware.
	Always  []string          `json:"always"`
	Modules map[string]Module `json:"modules"`
}

// Module is one entry of an Index.
type Module struct {
	// Before and After name the modules to load before and after this one.
	Before []string `json:"before,omitempty"`
	After  []string `json:"after,omitempty"`
	// Aliases are patterns for the modaliases of the devices that it drives.
	Aliases []string `json:"aliases,omitempty"`
}

// Matches reports whether name matches alias, which is a shell pattern.
func Matches(alias, name string) bool {
	// Comparing the literal prefix rejects most patterns cheaply.
	if i := strings.IndexAny(alias, `*?[\`); i < 0 {
		return alias == name
	} else if !strings.HasPrefix(name, alias[:i]) {
		return false
	}
	// path.Match treats a slash as a separator, but the kernel does not.
	ok, _ := path.Match(strings.ReplaceAll(alias, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return ok
}

// Loader loads modules with their dependencies, and tries each at most once.
type Loader struct {
	root   fs.FS
	args   []string
	insert func(file, options string) error
	index  Index
	names  []string
	tried  map[string]bool
	seen   map[string]bool
	failed []error
}

// Open reads the index in root, which must also hold sys. insert loads a file of root into the kernel. As with
// modprobe, commandLine may hold module.option=value and modprobe.blacklist=module,module.
func Open(root fs.FS, commandLine string, insert func(file, options string) error) (*Loader, error) {
	data, err := fs.ReadFile(root, IndexFile)
	if err != nil {
		return nil, err
	}
	l := &Loader{root: root, args: split(commandLine), insert: insert, tried: map[string]bool{}, seen: map[string]bool{}}
	if err := json.Unmarshal(data, &l.index); err != nil {
		return nil, fmt.Errorf("%s: %w", IndexFile, err)
	}
	if l.index.Version != bootspec.Version {
		return nil, fmt.Errorf("%s has version %d, and this bundler-node reads version %d; build with programs of one release", IndexFile, l.index.Version, bootspec.Version)
	}
	l.names = slices.Sorted(maps.Keys(l.index.Modules))
	return l, nil
}

// LoadAlways loads the modules that do not depend on the hardware.
func (l *Loader) LoadAlways() { l.load(l.index.Always...) }

// Scan loads the drivers for devices that appeared since the last scan, and reports whether there were any such
// devices. A driver can reveal more devices, so callers scan repeatedly.
func (l *Loader) Scan() (changed bool) {
	modaliases, changed := l.newDevices(l.seen)
	for _, modalias := range modaliases {
		for _, name := range l.names {
			l.loadFor(name, modalias)
		}
	}
	return changed
}

// LoadMatching loads, in their order, those of drivers that match a device, and no others. It goes on to the devices
// that they reveal.
func (l *Loader) LoadMatching(drivers []string) {
	for seen, before := map[string]bool{}, -1; len(l.tried) > before; {
		before = len(l.tried)
		modaliases, _ := l.newDevices(seen)
		for _, name := range drivers {
			for _, modalias := range modaliases {
				l.loadFor(name, modalias)
			}
		}
	}
}

// newDevices adds the devices that seen lacks to it, and returns the modaliases of those that have one.
func (l *Loader) newDevices(seen map[string]bool) (modaliases []string, found bool) {
	// Read uevent, because some buses, such as that of SD cards, have no modalias files.
	files, _ := fs.Glob(l.root, "sys/bus/*/devices/*/uevent")
	for _, file := range files {
		if seen[file] {
			continue
		}
		data, err := fs.ReadFile(l.root, file)
		if err != nil {
			continue
		}
		seen[file], found = true, true
		if _, rest, has := strings.Cut("\n"+string(data), "\nMODALIAS="); has {
			modalias, _, _ := strings.Cut(rest, "\n")
			modaliases = append(modaliases, modalias)
		}
	}
	return modaliases, found
}

// loadFor loads a module if it drives the device with this modalias.
func (l *Loader) loadFor(name, modalias string) {
	if !l.tried[name] && !l.blacklisted(name) && slices.ContainsFunc(l.index.Modules[name].Aliases, func(alias string) bool { return Matches(alias, modalias) }) {
		l.load(name)
	}
}

// Failures returns the errors of the modules that did not load. They help to explain a failed boot, but must not fail
// one: a module for another processor, for example, is rejected on every boot.
func (l *Loader) Failures() error { return errors.Join(l.failed...) }

func (l *Loader) load(names ...string) {
	for _, name := range names {
		if l.tried[name] {
			continue
		}
		l.tried[name] = true
		l.load(l.index.Modules[name].Before...)
		if err := l.insert(File(name), l.options(name)); err != nil {
			l.failed = append(l.failed, fmt.Errorf("the module %s did not load: %w", name, err))
			continue
		}
		l.load(l.index.Modules[name].After...)
	}
}

// split cuts a command line at the spaces that are outside quotes.
func split(commandLine string) []string {
	var args []string
	start, quoted := 0, false
	for i, r := range commandLine + " " {
		if r == '"' {
			quoted = !quoted
		} else if !quoted && (r == ' ' || r == '\n') {
			args, start = append(args, commandLine[start:i]), i+1
		}
	}
	return args
}

// Name normalises a module's name to the kernel's spelling.
func Name(typed string) string { return strings.ReplaceAll(typed, "-", "_") }

// options returns a module's parameters from the command line. The kernel applies them only to built-in modules.
func (l *Loader) options(name string) string {
	var options []string
	for _, arg := range l.args {
		if module, option, ok := strings.Cut(arg, "."); ok && Name(module) == name {
			options = append(options, option)
		}
	}
	return strings.Join(options, " ")
}

func (l *Loader) blacklisted(name string) bool {
	return slices.ContainsFunc(l.args, func(arg string) bool {
		list, ok := strings.CutPrefix(arg, "modprobe.blacklist=")
		return ok && slices.Contains(strings.Split(Name(list), ","), name)
	})
}
