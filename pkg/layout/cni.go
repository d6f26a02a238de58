package layout

import "path"

// CNI is a directory of plugin versions side by side, with "bin" linked to one of them.
type CNI struct {
	Root         string // usually /opt/cni
	Mode         Mode   // of Root and of each version's directory
	Owner, Group string
}

// Version returns the entries for one version's directory. The paths in files are relative to that directory.
func (c CNI) Version(version string, files []Entry) []Entry {
	dir := path.Join(c.Root, version)
	entries := []Entry{c.own(Entry{Path: dir, Type: Dir, Mode: c.Mode})}
	for _, file := range files {
		file.Path = dir + "/" + file.Path
		entries = append(entries, c.own(file))
	}
	return entries
}

// Activate returns Root, and the link that makes version the one that containerd runs.
func (c CNI) Activate(version string) []Entry {
	return []Entry{
		c.own(Entry{Path: c.Root, Type: Dir, Mode: c.Mode}),
		c.own(Entry{Path: path.Join(c.Root, "bin"), Type: Symlink, Link: version}),
	}
}

func (c CNI) own(entry Entry) Entry {
	entry.Owner, entry.Group = c.Owner, c.Group
	return entry
}
