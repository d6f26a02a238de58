package patch

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Recipe makes Size bytes, as the output of one step after another.
type Recipe struct {
	Size  int64
	Steps []Step
}

// Step is either a Diff, or an Encoder and the Steps that feed it.
type Step struct {
	Diff    *Diff
	Encoder Encoder
	Steps   []Step
}

// Diff is a bindiff that makes Size bytes of the sources in Reads. A patch holds it once, however many steps use it.
type Diff struct {
	Data  *io.SectionReader
	Size  int64
	Reads []*Source
}

// Cost returns the bytes of the recipe's diffs.
func (r Recipe) Cost() (cost int64) {
	for _, s := range r.Steps {
		if s.Diff != nil {
			cost += s.Diff.Data.Size()
		}
		cost += Recipe{Steps: s.Steps}.Cost()
	}
	return cost
}

// Write writes a patch with the recipes, each under the digest by which a reader will ask for it. The same recipes give
// the same bytes.
func Write(w io.Writer, recipes map[store.Digest]Recipe) error {
	l := lister{
		index:   index{Encoders: map[Encoder]store.Digest{}, Recipes: map[store.Digest]recipe{}},
		numbers: map[*Source]int{}, offsets: map[*Diff]int64{},
	}
	for _, digest := range slices.Sorted(maps.Keys(recipes)) {
		l.Recipes[digest] = recipe{Size: recipes[digest].Size, Steps: l.steps(recipes[digest].Steps)}
	}
	head, err := l.head()
	if err != nil {
		return err
	}
	if _, err := w.Write(head); err != nil {
		return err
	}
	for _, diff := range l.diffs {
		if _, err := io.Copy(w, io.NewSectionReader(diff.Data, 0, diff.Data.Size())); err != nil {
			return err
		}
	}
	return nil
}

// lister builds an index, with only the sources and diffs that the recipes use.
type lister struct {
	index
	numbers  map[*Source]int
	offsets  map[*Diff]int64
	diffs    []*Diff
	dataSize int64
}

func (l *lister) steps(steps []Step) (listed []step) {
	for _, s := range steps {
		if s.Diff == nil {
			l.Encoders[s.Encoder] = ""
			listed = append(listed, step{Encoder: s.Encoder, Steps: l.steps(s.Steps)})
			continue
		}
		if _, known := l.offsets[s.Diff]; !known {
			l.offsets[s.Diff], l.diffs = l.dataSize, append(l.diffs, s.Diff)
			l.dataSize += s.Diff.Data.Size()
		}
		diff := step{Offset: l.offsets[s.Diff], Length: s.Diff.Data.Size(), Size: s.Diff.Size}
		for _, source := range s.Diff.Reads {
			diff.Reads = append(diff.Reads, l.number(source))
		}
		listed = append(listed, diff)
	}
	return listed
}

func (l *lister) number(s *Source) int {
	if _, known := l.numbers[s]; !known {
		listed := source{Held: s.held, Spans: s.spans}
		if s.from != nil {
			listed.From = l.number(s.from)
		}
		l.numbers[s], l.Sources = len(l.Sources), append(l.Sources, listed)
	}
	return l.numbers[s]
}

// head returns all that comes before the diffs.
func (l *lister) head() (_ []byte, err error) {
	for e := range l.Encoders {
		if l.Encoders[e], err = e.Fingerprint(); err != nil {
			return nil, err
		}
	}
	text, err := json.Marshal(l.index)
	if err != nil {
		return nil, err
	}
	if err = checkIndexSize(text); err == nil {
		err = l.check(l.dataSize)
	}
	if err != nil {
		return nil, failure.Input.Errorf("a node would refuse the patch (%w); export without --patch", err)
	}
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	packed := encoder.EncodeAll(text, nil)
	head := binary.LittleEndian.AppendUint32(fmt.Appendf(nil, "%s%d\n", magic, Version), uint32(len(packed)))
	return append(head, packed...), nil
}

func checkIndexSize(text []byte) error {
	if len(text) > maxIndex || bytes.Count(text, []byte(",")) > maxCommas {
		return fmt.Errorf("its index has more than %d MiB or %d values", maxIndex>>20, maxCommas)
	}
	return nil
}
