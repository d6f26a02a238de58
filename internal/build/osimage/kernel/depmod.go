package kernel

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/kmod"
)

// catalog holds depmod's data about a kernel's modules, by module name.
type catalog struct {
	files            map[string]string
	needs, pre, post map[string][]string
	aliases          map[string][]string
	builtin          map[string]bool
}

// moduleName turns a path, or a name as people type it, into the name that the kernel uses.
func moduleName(file string) string {
	name, _, _ := strings.Cut(path.Base(file), ".ko")
	return kmod.Name(name)
}

func readCatalog(root *fstree.Node, dir string) (*catalog, error) {
	c := &catalog{
		files: map[string]string{}, builtin: map[string]bool{}, aliases: map[string][]string{},
		needs: map[string][]string{}, pre: map[string][]string{}, post: map[string][]string{},
	}
	for _, table := range []struct {
		name   string
		needed bool
		add    func(words []string)
	}{
		{"modules.dep", true, func(words []string) { c.addDep(dir, words) }},
		{"modules.alias", true, c.addAlias},
		{"modules.softdep", false, c.addSoftdep},
		{"modules.builtin", false, func(words []string) { c.builtin[moduleName(words[0])] = true }},
	} {
		name := dir + "/" + table.name
		data, err := root.ReadFile(name)
		if missing := errors.Is(err, fs.ErrNotExist); missing && table.needed {
			return nil, fmt.Errorf("the base has no %s; add kmod and run `depmod %s` in the base", name, path.Base(dir))
		} else if err != nil && !missing {
			return nil, err
		}
		for line := range strings.Lines(string(data)) {
			if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
				table.add(words)
			}
		}
	}
	return c, nil
}

func (c *catalog) addDep(dir string, words []string) {
	file := strings.TrimSuffix(words[0], ":")
	name := moduleName(file)
	if !path.IsAbs(file) {
		file = dir + "/" + file
	}
	c.files[name], c.needs[name] = file, nil
	// depmod lists dependencies in the reverse of their load order.
	for _, need := range slices.Backward(words[1:]) {
		c.needs[name] = append(c.needs[name], moduleName(need))
	}
}

func (c *catalog) addAlias(words []string) {
	if len(words) == 3 && words[0] == "alias" {
		name := moduleName(words[2])
		c.aliases[name] = append(c.aliases[name], words[1])
	}
}

func (c *catalog) addSoftdep(words []string) {
	if len(words) < 4 || words[0] != "softdep" {
		return
	}
	var list map[string][]string
	for _, word := range words[2:] {
		switch {
		case word == "pre:":
			list = c.pre
		case word == "post:":
			list = c.post
		case list != nil:
			list[moduleName(words[1])] = append(list[moduleName(words[1])], word)
		}
	}
}

// providers lists the loadable modules that match one of names, by name or by alias.
func (c *catalog) providers(names ...string) []string {
	var all []string
	for _, name := range names {
		if c.files[moduleName(name)] != "" {
			all = append(all, moduleName(name))
			continue
		}
		for module, aliases := range c.aliases {
			if c.files[module] != "" && slices.ContainsFunc(aliases, func(alias string) bool { return kmod.Matches(alias, name) }) {
				all = append(all, module)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
