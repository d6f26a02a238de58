package fat

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAFileKeepsItsContentIfTheNewDoesNotFitOrReadBack(t *testing.T) {
	t.Parallel()
	const name = "/EFI/Linux/A.EFI"
	random := rand.New(rand.NewPCG(1, 1))
	files := map[string][]byte{name: noise(random, 3000), "/bundler/other": noise(random, 10)}
	for want, c := range map[string]struct {
		size   int
		damage func(d *drive, before *Contents)
	}{
		"are free":           {size: 200 * 512},
		"reads back changed": {2000, func(d *drive, c *Contents) { d.put(t, c.offset(c.unused()[1]), []byte("damage")...) }},
		"chain is broken":    {2000, func(d *drive, c *Contents) { d.put(t, c.table+4*int64(c.unused()[1]), 0, 0, 0, 0) }},
	} {
		d := espOf(t, 512, 200, files)
		before := d.survey(t)
		err := d.edit(t).Replace(name, bytes.Repeat([]byte{1}, c.size), func() error {
			c.damage(d, before)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), want) || !same(filesOf(t, d), files) {
			t.Errorf("%s: %v", want, err)
		}
		checkTidy(t, d)
	}
}
