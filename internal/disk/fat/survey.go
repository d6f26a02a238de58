package fat

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// Limits on what is held in memory.
const (
	maxSurveyedClusters = maxVolumeSize / 4096
	maxAllDirs          = 16 << 20
	maxReadSize         = 1 << 30
)

// Contents is a volume whose directories and chains have all been checked.
type Contents struct {
	*reader
	links []byte
	// reached marks the clusters that belong to some entry. The table alone does not tell which are free, since a power
	// cut can leave allocated chains that no entry points to.
	reached []bool
	dirs    []*directory // the root comes first
}

type directory struct {
	clusters []uint32
	listing  []byte
}

// Survey reads and checks a volume of at most size bytes, with up to 8,388,608 clusters and 16 MiB of directories.
func Survey(r io.ReaderAt, size int64) (*Contents, error) {
	c, err := survey(io.NewSectionReader(r, 0, max(size, 0)))
	if err != nil {
		return nil, fmt.Errorf("reading the FAT32 volume: %w", err)
	}
	return c, nil
}

func survey(r io.ReaderAt) (*Contents, error) {
	v, err := newReader(r)
	if err != nil {
		return nil, err
	}
	if v.clusters > maxSurveyedClusters {
		return nil, fmt.Errorf("it has %d clusters, and the limit is %d", v.clusters, maxSurveyedClusters)
	}
	count := v.clusters + firstCluster
	c := &Contents{reader: v, links: make([]byte, roundUp(count*4, v.sector)), reached: make([]bool, count)}
	if err := readAt(r, c.links, v.table); err != nil {
		return nil, err
	}
	// An interrupted rename leaves two names for one chain, so a file that was seen already is not damage.
	sizes := map[uint32]int64{}
	room := int64(maxAllDirs)
	for waiting := []record{{entry: entry{isDir: true, cluster: v.root}, name: "/"}}; len(waiting) > 0; waiting = waiting[1:] {
		at := waiting[0]
		if size, seen := sizes[at.cluster]; !at.isDir && (seen && size == at.size || at.cluster == 0 && at.size == 0) {
			continue
		}
		clusters, err := c.claim(at)
		if err != nil {
			return nil, err
		}
		if !at.isDir {
			sizes[at.cluster] = at.size
			continue
		}
		size := int64(len(clusters)) * c.clusterSize
		room -= size
		if room < 0 || size > maxDirSize {
			return nil, damaged("the directory %q is too large", at.name)
		}
		f := &directory{clusters: clusters}
		if f.listing, err = c.file(clusters, size).Bytes(size); err != nil {
			return nil, err
		}
		c.dirs = append(c.dirs, f)
		for r := range records(f.listing) {
			if !r.label && !r.isDot() {
				waiting = append(waiting, r)
			}
		}
	}
	return c, nil
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

// claim marks r's chain as reached, and fails if another entry shares it. A chain longer than its file is allowed.
func (c *Contents) claim(r record) (clusters []uint32, err error) {
	for at := r.cluster; at < chainEnd || clusters == nil; at = c.next(at) {
		if !c.holds(at) || c.reached[at] {
			return nil, damaged("the cluster chain of %q is broken at cluster %d", r.name, at)
		}
		c.reached[at] = true
		clusters = append(clusters, at)
	}
	if size := int64(len(clusters)) * c.clusterSize; !r.isDir && size < r.size {
		return nil, damaged("%q has clusters for %d of its %d bytes", r.name, size, r.size)
	}
	return clusters, nil
}

func (c *Contents) next(cluster uint32) uint32 { return le.Uint32(c.links[cluster*4:]) & clusterMask }

func (c *Contents) file(clusters []uint32, size int64) *File {
	f := &File{Size: size, volume: c.r}
	for i := 0; size > 0; i, size = i+1, size-c.clusterSize {
		f.Extents = extend(f.Extents, Extent{c.offset(clusters[i]), min(size, c.clusterSize)})
	}
	return f
}

func (c *Contents) unused() (clusters []uint32) {
	for at := uint32(firstCluster); c.holds(at); at++ {
		if !c.reached[at] && c.next(at) != badCluster {
			clusters = append(clusters, at)
		}
	}
	return clusters
}

// Free returns the size of the largest file that is sure to fit, even if its directory has to grow.
func (c *Contents) Free() int64 { return int64(max(len(c.unused())-1, 0)) * c.clusterSize }

func (c *Contents) descend(names []string) (*directory, error) {
	at := c.dirs[0]
	for _, name := range names {
		r, found := lookUp(at.listing, name)
		if !found || !r.isDir || r.isDot() {
			return nil, fs.ErrNotExist
		}
		for _, f := range c.dirs {
			if f.clusters[0] == r.cluster {
				at = f
			}
		}
	}
	return at, nil
}

// parent returns the directory that path is in, and the last part of path, which need not exist.
func (c *Contents) parent(path string) (*directory, string, error) {
	names, err := split(path)
	if err != nil {
		return nil, "", err
	}
	f, err := c.descend(names[:len(names)-1])
	return f, names[len(names)-1], err
}

func (c *Contents) find(path string) (*directory, record, error) {
	f, name, err := c.parent(path)
	if err != nil {
		return nil, record{}, err
	}
	r, found := lookUp(f.listing, name)
	switch {
	case !found || r.isDot():
		err = fs.ErrNotExist
	case r.isDir:
		err = errors.New("it is a directory")
	}
	return f, r, err
}

// List returns the names of a directory's files, in the order in which they are stored.
func (c *Contents) List(dir string) (files []string, err error) {
	defer annotate(&err, "listing "+dir)
	var names []string
	dir = strings.Trim(dir, "/")
	if dir != "" {
		if names, err = split(dir); err != nil {
			return nil, err
		}
	}
	f, err := c.descend(names)
	if err != nil {
		return nil, err
	}
	for r := range records(f.listing) {
		if !r.label && !r.isDir && !r.isDot() {
			files = append(files, r.name)
		}
	}
	return files, nil
}

// ReadFile returns a file of at most 1 GiB. If there is none, the error is fs.ErrNotExist.
func (c *Contents) ReadFile(path string) (data []byte, err error) {
	defer annotate(&err, "reading "+path)
	_, r, err := c.find(path)
	if err != nil {
		return nil, err
	}
	if r.size > maxReadSize {
		return nil, fmt.Errorf("it has %s, and the limit is %s", bytesize.Size(r.size), bytesize.Size(maxReadSize))
	}
	var clusters []uint32
	for at := r.cluster; c.holds(at); at = c.next(at) {
		clusters = append(clusters, at)
	}
	return c.file(clusters, r.size).Bytes(r.size)
}

func annotate(err *error, doing string) {
	if *err != nil {
		*err = fmt.Errorf("%s on the FAT32 volume: %w", doing, *err)
	}
}
