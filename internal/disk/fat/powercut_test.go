package fat

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestAPowerCutAtAnyWriteHarmsNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		sector := []int64{512, 512, 4096}[seed%3]
		t.Run(fmt.Sprint(seed, "-", sector), func(t *testing.T) { cutEverywhere(t, rand.New(rand.NewPCG(seed, 1)), sector) })
	}
}

func cutEverywhere(t *testing.T, random *rand.Rand, sector int64) {
	files := map[string][]byte{"/EFI/Linux/bundler-1.efi": noise(random, 3000), "/bundler/personal.json": noise(random, 700)}
	d := espOf(t, sector, 200, files)
	// Free clusters hold anything on a drive that has been used.
	for _, cluster := range d.survey(t).unused() {
		d.put(t, d.survey(t).offset(cluster), noise(random, int(sector))...)
	}
	steps := 70
	if testing.Short() {
		steps = 6
	}
	for step := range steps {
		names := slices.Sorted(maps.Keys(files))
		from := names[random.IntN(len(names))]
		name := fmt.Sprint("bundler-", step+2, strings.Repeat("+", random.IntN(4)*random.IntN(50)), ".efi")
		if random.IntN(8) == 0 {
			name = fmt.Sprint("S", step, ".EFI")
		}
		to := espDirs[min(random.IntN(4), 1+random.IntN(2))] + name
		after, both := maps.Clone(files), maps.Clone(files)
		var change func(*Editor) error
		switch kind := random.IntN(10); {
		case kind < 3 || len(files) < 3:
			data := noise(random, random.IntN(4)*int(sector)+random.IntN(2))
			after[to] = data
			change = func(e *Editor) error { return e.Create(to, data) }
		case kind < 5:
			delete(after, from)
			after[to], both[to] = files[from], files[from]
			change = func(e *Editor) error { return e.Rename(from, to) }
		case kind < 6:
			delete(after, from)
			change = func(e *Editor) error { return e.Remove(from) }
		case kind < 8:
			data := noise(random, random.IntN(4)*int(sector)+random.IntN(2))
			after[from] = data
			change = func(e *Editor) error { return e.Replace(from, data, func() error { return nil }) }
		default:
			renameAsFirmware(t, d, from, name)
			files[path.Join(path.Dir(from), name)] = files[from]
			delete(files, from)
			continue
		}

		var survivors []*drive
		d.before = func() error {
			for range min(1+2*len(d.cached), 5) {
				survivors = append(survivors, d.cut(func() bool { return random.IntN(2) == 0 }))
			}
			return nil
		}
		must(t, change(d.edit(t)))
		if d = d.cut(func() bool { return false }); !same(filesOf(t, d), after) {
			t.Fatalf("step %d was not durable", step)
		}
		checkTidy(t, d)
		for _, survivor := range survivors {
			found := filesOf(t, survivor)
			if !same(found, files) && !same(found, after) && !same(found, both) {
				t.Fatalf("a cut in step %d (%s, %s) left %q", step, from, to, slices.Sorted(maps.Keys(found)))
			}
			tidied := survivor.cut(nil)
			tidied.edit(t)
			checkTidy(t, tidied)
			if !same(filesOf(t, tidied), found) {
				t.Fatalf("tidying after step %d changed the files", step)
			}
		}
		// Going on from a cut puts the next cuts into the tidying too, and meets files of two names.
		if random.IntN(2) == 0 {
			d = survivors[len(survivors)/2+random.IntN(len(survivors)/2)]
		}
		files = filesOf(t, d)
	}
}
