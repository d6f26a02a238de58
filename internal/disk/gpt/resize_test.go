package gpt

import (
	"bytes"
	"io"
	"reflect"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestAShortenedDiskIsWholeAndEnlargesToWhatItWas(t *testing.T) {
	t.Parallel()
	for _, sector := range []int{512, 4096} {
		_, automatic := built(t, Options{SectorSize: sector})
		o := Options{SectorSize: sector, Size: 3 << 40}
		full, want := built(t, o)
		short, _ := built(t, o)
		must(t, Shorten(short, want, automatic.Size))

		table, err := Read(short, automatic.Size)
		must(t, err)
		if got, want := table.Partitions[bootspec.Data].Range, automatic.Partitions[bootspec.Data].Range; got != want {
			t.Errorf("the data partition is %v, want %v", got, want)
		}
		untouched := &overlay{disk: io.NewSectionReader(short, 0, table.Size), size: table.Size}
		if _, err := Grow(untouched, table.Size); err != nil || len(untouched.written) > 0 {
			t.Errorf("first boot repairs the GPT with %d writes (%v)", len(untouched.written), err)
		}

		view, err := table.Enlarged(short, want.Size)
		must(t, err)
		got, err := Read(view, want.Size)
		must(t, err)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
		used, err := got.Used(view)
		must(t, err)
		for _, r := range used {
			a, b := make([]byte, r.Size), make([]byte, r.Size)
			must(t, readAt(view, a, r.Offset))
			must(t, readAt(full, b, r.Offset))
			if !bytes.Equal(a, b) {
				t.Errorf("%v differs from the disk that was never shortened", r)
			}
		}
	}
}
