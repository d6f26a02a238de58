package patch

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

// Patch is an opened patch, whose index is within the limits.
type Patch struct {
	index index
	data  *io.SectionReader
}

// Open reads the index of a patch.
func Open(file *io.SectionReader) (*Patch, error) {
	r := bufio.NewReader(io.NewSectionReader(file, 0, file.Size()))
	line, _ := r.ReadSlice('\n')
	var version int
	if _, err := fmt.Sscanf(string(line), magic+"%d\n", &version); err != nil || version < Version {
		return nil, Damaged(errors.New("it does not start as a patch does"))
	}
	if version > Version {
		return nil, failure.Input.Errorf("the patch has version %d of its format, and this program reads version %d; use a newer program, or export without --patch", version, Version)
	}
	p, start := &Patch{}, int64(len(line))
	length, err := p.index.read(r)
	if err == nil {
		start += length
		p.data = io.NewSectionReader(file, start, file.Size()-start)
		err = p.index.check(p.data.Size())
	}
	if err != nil {
		return nil, Damaged(err)
	}
	return p, nil
}

// read returns the number of bytes that it took from r.
func (x *index) read(r io.Reader) (int64, error) {
	var length uint32
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return 0, err
	}
	if length > maxIndex {
		return 0, fmt.Errorf("its index has more than %d MiB", maxIndex>>20)
	}
	packed := make([]byte, length)
	if _, err := io.ReadFull(r, packed); err != nil {
		return 0, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxIndex))
	if err != nil {
		return 0, err
	}
	defer decoder.Close()
	text, err := decoder.DecodeAll(packed, nil)
	if err == nil {
		err = checkIndexSize(text)
	}
	if err == nil {
		err = json.Unmarshal(text, x)
	}
	return int64(binary.Size(length)) + int64(length), err
}

// Makes reports whether the patch has a recipe for a digest, and the size that it claims for the result.
func (p *Patch) Makes(d store.Digest) (size int64, ok bool) {
	r, ok := p.index.Recipes[d]
	return r.Size, ok
}

// Targets lists the digests that the patch has recipes for.
func (p *Patch) Targets() []store.Digest { return slices.Sorted(maps.Keys(p.index.Recipes)) }

// Needs is what it takes to follow some of a patch's recipes.
type Needs struct {
	// Held lists the content that the reader must have, each piece once.
	Held []Held
	// Scratch is the space for what is unpacked from that.
	Scratch int64

	patch   *Patch
	sources []bool
	targets map[store.Digest]bool
}

// Needs returns what the recipes for targets need. It fails if this program cannot follow them.
func (p *Patch) Needs(targets []store.Digest) (*Needs, error) {
	n := &Needs{patch: p, sources: make([]bool, len(p.index.Sources)), targets: map[store.Digest]bool{}}
	used := map[Encoder]bool{}
	for _, target := range targets {
		r, ok := p.index.Recipes[target]
		if !ok {
			return nil, noRecipe(target)
		}
		n.targets[target] = true
		n.mark(r.Steps, used)
	}
	for _, e := range slices.Sorted(maps.Keys(used)) {
		if own, err := e.Fingerprint(); err != nil || own != p.index.Encoders[e] {
			return nil, failure.Input.Errorf("this program's encoder %.40q does not give the same bytes as that of the bundler which made the patch; use programs of one release, or export without --patch", e)
		}
	}
	listed := map[Held]bool{}
	for i, s := range slices.Backward(p.index.Sources) {
		switch {
		case !n.sources[i], s.Held != nil && listed[*s.Held]:
		case s.Held != nil:
			n.Held, listed[*s.Held] = append(n.Held, *s.Held), true
		default:
			n.sources[s.From] = true
			if !inPlace(s.Spans) {
				n.Scratch += s.size()
			}
		}
	}
	slices.Reverse(n.Held)
	return n, nil
}

func noRecipe(d store.Digest) error { return Damaged(fmt.Errorf("it has no recipe for %s", d)) }

func (n *Needs) mark(steps []step, used map[Encoder]bool) {
	for _, s := range steps {
		for _, number := range s.Reads {
			n.sources[number] = true
		}
		if s.Encoder != "" {
			used[s.Encoder] = true
			n.mark(s.Steps, used)
		}
	}
}
