package host

import (
	"path"
	"slices"
)

// Files is a node's files, either as they are or as a switch will leave them.
type Files interface {
	// Has reports whether something is at the path, once links are followed.
	Has(name string) bool
	// Read returns a file's content, which is empty if there is no such file.
	Read(name string) (string, error)
	// List returns, in order, the names of what a folder holds other than folders.
	List(dir string) ([]string, error)
}

// presentFiles is a node's files as they are.
type presentFiles struct{ host *Host }

func (p presentFiles) Has(name string) bool { return p.host.Chroot().Has(name) }

func (p presentFiles) Read(name string) (string, error) { return p.host.read(name) }

func (p presentFiles) List(dir string) (names []string, _ error) {
	entries, err := p.host.Chroot().List(dir)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Overlay is Files with some of them replaced or added.
type Overlay struct {
	Files
	// Texts has their content, by path.
	Texts map[string]string
}

// Has is as for Files.
func (o Overlay) Has(name string) bool {
	_, replaced := o.Texts[name]
	return replaced || o.Files.Has(name)
}

// Read is as for Files.
func (o Overlay) Read(name string) (string, error) {
	if text, replaced := o.Texts[name]; replaced {
		return text, nil
	}
	return o.Files.Read(name)
}

// List is as for Files.
func (o Overlay) List(dir string) ([]string, error) {
	names, err := o.Files.List(dir)
	for name := range o.Texts {
		if path.Dir(name) == dir {
			names = append(names, path.Base(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Files returns the node's files as they are.
func (h *Host) Files() Files { return presentFiles{h} }
