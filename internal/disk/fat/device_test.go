package fat

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// drive keeps sectors in a cache until Sync. A sector is never changed in place, so copies share them.
type drive struct {
	size, sector int64
	stored, seen map[int64][]byte
	cached       []cachedSector
	writes       int
	// before runs ahead of each write and each Sync, and may fail it.
	before func() error
}

type cachedSector struct {
	at   int64
	data []byte
}

func (d *drive) ReadAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > d.size {
		return 0, io.EOF
	}
	clear(p)
	for at := offset - offset%d.sector; at < offset+int64(len(p)); at += d.sector {
		if data := d.seen[at]; data != nil {
			copy(p[max(at-offset, 0):], data[max(offset-at, 0):])
		}
	}
	return len(p), nil
}

func (d *drive) WriteAt(p []byte, offset int64) (int, error) {
	if offset+int64(len(p)) > d.size {
		panic("a write past the end")
	}
	if err := d.before(); err != nil {
		return 0, err
	}
	d.writes++
	for at := offset - offset%d.sector; at < offset+int64(len(p)); at += d.sector {
		data := make([]byte, d.sector)
		copy(data, d.seen[at])
		copy(data[max(offset-at, 0):], p[max(at-offset, 0):])
		d.seen[at], d.cached = data, append(d.cached, cachedSector{at, data})
	}
	return len(p), nil
}

func (d *drive) Sync() error {
	if err := d.before(); err != nil {
		return err
	}
	d.stored, d.cached = maps.Clone(d.seen), nil
	return nil
}

// cut is the drive after a power cut that spares some of the cache.
func (d *drive) cut(spared func() bool) *drive {
	stored := maps.Clone(d.stored)
	for _, s := range d.cached {
		if spared() {
			stored[s.at] = s.data
		}
	}
	return newDrive(d.size, d.sector, stored)
}

func newDrive(size, sector int64, stored map[int64][]byte) *drive {
	return &drive{size: size, sector: sector, stored: stored, seen: maps.Clone(stored), before: func() error { return nil }}
}

func (d *drive) bytes(t testing.TB, offset, size int64) []byte {
	t.Helper()
	data := make([]byte, size)
	must(t, readAt(d, data, offset))
	return data
}

func (d *drive) put(t testing.TB, offset int64, data ...byte) {
	t.Helper()
	_, err := d.WriteAt(data, offset)
	must(t, errors.Join(err, d.Sync()))
}

func (d *drive) edit(t testing.TB) *Editor {
	t.Helper()
	e, err := Edit(d, d.size)
	must(t, err)
	return e
}

func (d *drive) survey(t testing.TB) *Contents {
	t.Helper()
	c, err := Survey(d, d.size)
	must(t, err)
	return c
}

// espOf is what Write makes, cut down to so few clusters that a test can check it thousands of times.
func espOf(t testing.TB, sector, clusters int64, files map[string][]byte) *drive {
	t.Helper()
	v := Volume{Size: 66000 * (sector + 8), SectorSize: int(sector), Label: "ESP", Files: files}
	g, err := v.plan()
	must(t, err)
	whole := newDrive(v.Size, sector, map[int64][]byte{})
	must(t, Write(whole, v))
	tableSize := roundUp((clusters+firstCluster)*4, sector)
	table := whole.bytes(t, g.table, tableSize)
	image := slices.Concat(whole.bytes(t, 0, 2*sector), table, table, whole.bytes(t, g.data, clusters*g.clusterSize))
	le.PutUint16(image[14:], 2)
	le.PutUint32(image[32:], uint32(int64(len(image))/sector))
	le.PutUint32(image[36:], uint32(tableSize/sector))
	return driveOf(t, image, sector)
}

func driveOf(t testing.TB, image []byte, sector int64) *drive {
	d := newDrive(int64(len(image)), sector, map[int64][]byte{})
	d.put(t, 0, image...)
	d.writes = 0
	return d
}

func noise(random *rand.Rand, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(random.Uint32()), byte(random.Uint32())}).Read(data)
	return data
}

var espDirs = []string{"/", "/EFI/Linux/", "/bundler/"}

// filesOf reads content with Open, which shares no view of the table with the editor.
func filesOf(t testing.TB, d *drive) map[string][]byte {
	t.Helper()
	c, files := d.survey(t), map[string][]byte{}
	for _, dir := range espDirs {
		names, err := c.List(dir)
		must(t, err)
		for _, name := range names {
			file, err := Open(d, dir+name)
			must(t, err)
			if _, twice := files[dir+name]; twice {
				t.Fatalf("%s is listed twice", dir+name)
			}
			files[dir+name], err = file.Bytes(d.size)
			must(t, err)
		}
	}
	return files
}

func same(a, b map[string][]byte) bool { return maps.EqualFunc(a, b, bytes.Equal) }

func checkTidy(t testing.TB, d *drive) {
	t.Helper()
	c := d.survey(t)
	if !bytes.Equal(d.bytes(t, c.table, c.tableSize), d.bytes(t, c.table+c.tableSize, c.tableSize)) {
		t.Fatal("the tables differ")
	}
	var free uint32
	for at := uint32(firstCluster); c.holds(at); at++ {
		if c.next(at) == 0 {
			free++
		} else if !c.reached[at] && c.next(at) != badCluster {
			t.Fatalf("cluster %d is lost", at)
		}
	}
	if got := le.Uint32(d.bytes(t, d.sector+488, 4)); got != free {
		t.Fatalf("%d clusters are free, and the volume says %d", free, got)
	}
	for _, f := range c.dirs {
		inUse := 0
		for slot := range slices.Chunk(f.listing, entrySize) {
			if slot[0] != 0 && slot[0] != deleted {
				inUse += entrySize
			}
		}
		for r := range records(f.listing) {
			inUse -= r.end - r.start
		}
		if inUse != 0 {
			t.Fatalf("%d slots are stray", inUse/entrySize)
		}
	}
}

// renameAsFirmware puts the new name at the directory's end, wherever the sectors part.
func renameAsFirmware(t testing.TB, d *drive, from, name string) {
	t.Helper()
	e := &Editor{Contents: d.survey(t), dev: d}
	f, old, err := e.find(from)
	must(t, err)
	slots, err := f.slots(name, f.listing[old.end-entrySize:old.end])
	must(t, err)
	end := 0
	for end < len(f.listing) && f.listing[end] != 0 {
		end += entrySize
	}
	if end+len(slots) > len(f.listing) {
		added, empty := e.unused()[:1], make([]byte, e.clusterSize)
		e.setLink(f.clusters[len(f.clusters)-1], added[0])
		e.store(added, empty)
		f.clusters, f.listing = append(f.clusters, added...), append(f.listing, empty...)
	}
	e.commit(f, overlaid(markDeleted(f.listing, old.start, old.end), end, slots))
	must(t, e.failed)
}
