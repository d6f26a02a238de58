package bindiff

import (
	"bytes"
	"iter"
	"math/bits"
	"slices"
)

const (
	// The index has the keySize bytes at every stride'th place of the old bytes.
	keySize, stride = 16, 8
	// An entry of the index is a place, and above it some bits of the key's hash, which spare most reads of the old bytes.
	placeBits = 25

	// An alignment holds while at least holds of the next near bytes agree.
	near, holds = 32, 26
	// Another takes over if at least enough of the next far bytes agree, and margin more than before.
	far, enough, margin = 128, 40, 12
	// Code that was inserted or removed shifts what follows by a little, so the neighbourhood is searched without the index.
	neighbourhood = 256
	// patience is how far a match is stretched backwards without getting better.
	patience = 4096
)

// alignment lays the new bytes from start on over the old bytes from start+shift on.
type alignment struct{ start, shift int }

// match is an alignment, and where it stops being of use.
type match struct {
	alignment
	end int
}

type matcher struct {
	old, fresh []byte
	index      []uint32
	indexBits  int
}

func (m *matcher) reset(old, fresh []byte) {
	m.old, m.fresh, m.indexBits = old, fresh, bits.Len(uint(len(old)/stride))
	m.index = slices.Grow(m.index[:0], 1<<m.indexBits)[:1<<m.indexBits]
	clear(m.index)
	for place := 0; place+keySize <= len(old); place += stride {
		slot, check := m.hash(old[place:])
		m.index[slot] = check<<placeBits | uint32(place/stride)
	}
}

func (m *matcher) hash(key []byte) (slot uint64, check uint32) {
	high, low := bits.Mul64(le.Uint64(key)^0xa0761d6478bd642f, le.Uint64(key[8:])^0xe7037ed1a0b428db)
	mixed := high ^ low
	return mixed >> (64 - m.indexBits), uint32(mixed) >> placeBits
}

// matches yields matches in order and without overlap. Some may be empty.
func (m *matcher) matches() iter.Seq[match] {
	return func(yield func(match) bool) {
		var current alignment
		var recent [4]int
		misses := 0
		for at := 0; ; {
			at += commonPrefix(m.pair(at, len(m.fresh), current.shift))
			if at+keySize > len(m.fresh) {
				break
			}
			if m.agreement(at, near, current.shift) >= holds {
				at, misses = at+wordSize, 0
				continue
			}
			next, found := m.realign(at, current.shift, recent[:])
			if !found || next.start <= current.start {
				// Take longer strides through bytes that are wholly new.
				misses++
				at += keySize * (1 + min(misses/256, 63))
				continue
			}
			at, misses = next.start+stride, 0
			ended, next := m.divide(current, next)
			if !yield(ended) {
				return
			}
			copy(recent[1:], recent[:])
			recent[0], current = current.shift, next
		}
		yield(match{current, m.stretchForward(current, len(m.fresh))})
	}
}

// pair returns the new bytes from start to end, and the old bytes under them, both cut to what exists.
func (m *matcher) pair(start, end, shift int) (fresh, old []byte) {
	end = min(end, len(m.fresh), len(m.old)-shift)
	if start+shift < 0 || start >= end {
		return nil, nil
	}
	return m.fresh[start:end], m.old[start+shift : end+shift]
}

// agreement counts the equal bytes among the next n, eight at a time.
func (m *matcher) agreement(at, n, shift int) (equal int) {
	const low7 = 0x7f7f7f7f7f7f7f7f
	fresh, old := m.pair(at, at+n, shift)
	for ; len(fresh) >= 8 && len(old) >= 8; fresh, old = fresh[8:], old[8:] {
		x := le.Uint64(fresh) ^ le.Uint64(old)
		equal += bits.OnesCount64(^(x&low7 + low7 | x | low7))
	}
	return equal
}

// realign looks for an alignment that does clearly better from at on than shift does.
func (m *matcher) realign(at, shift int, recent []int) (best alignment, found bool) {
	score := 0
	consider := func(start, other int) {
		if other == shift || score > 0 && other == best.shift {
			return
		}
		if s := m.agreement(at, far, other); s > score {
			best, score = alignment{start, other}, s
		}
	}
	// Nearly every look at the index misses the processor's cache. In a loop without branches, the misses overlap.
	var entries [stride]uint32
	keys := min(len(entries), len(m.fresh)-keySize-at+1)
	for i := range keys {
		slot, check := m.hash(m.fresh[at+i:])
		entries[i] = m.index[slot] ^ check<<placeBits
	}
	for i, entry := range entries[:keys] {
		start, place := at+i, int(entry)*stride
		if entry < 1<<placeBits && bytes.HasPrefix(m.old[place:], m.fresh[start:start+keySize]) {
			consider(start, place-start)
		}
	}
	start := at + wordSize
	sought := m.fresh[start : start+8]
	for _, other := range recent {
		if _, old := m.pair(start, start+8, other); bytes.Equal(old, sought) {
			consider(start, other)
		}
	}
	if from, to := max(start+shift-neighbourhood, 0), min(start+shift+neighbourhood, len(m.old)); from < to {
		if i := bytes.Index(m.old[from:to], sought); i >= 0 {
			consider(start, from+i-start)
		}
	}
	return best, score > enough && score > m.agreement(at, far, shift)+margin
}

// worth is 1 if the new byte at i equals the old one under it, and otherwise -1.
func (m *matcher) worth(i, shift int) int {
	if place := i + shift; place >= 0 && place < len(m.old) && m.old[place] == m.fresh[i] {
		return 1
	}
	return -1
}

// stretchForward returns the end, up to limit, at which the alignment's equal bytes most outnumber the others.
func (m *matcher) stretchForward(a alignment, limit int) int {
	fresh, old := m.pair(a.start, limit, a.shift)
	length, best := 0, 0
	for i, sum := 0, 0; i < len(fresh); i, sum = i+1, sum-1 {
		equal := commonPrefix(fresh[i:], old[i:])
		i, sum = i+equal, sum+equal
		if sum > best {
			length, best = i, sum
		}
	}
	return a.start + length
}

// stretchBackward is stretchForward for the alignment's start.
func (m *matcher) stretchBackward(a alignment, limit int) int {
	start, best := a.start, 0
	for i, sum := a.start-1, 0; i >= limit && start-i < patience; i-- {
		sum += m.worth(i, a.shift)
		if sum > best {
			start, best = i, sum
		}
	}
	return start
}

// divide stretches two alignments towards each other. If they overlap, it cuts where the most bytes agree.
func (m *matcher) divide(first, second alignment) (match, alignment) {
	end, start := m.stretchForward(first, second.start), m.stretchBackward(second, first.start)
	if start < end {
		cut, best := start, 0
		for i, sum := start, 0; i < end; i++ {
			sum += m.worth(i, first.shift) - m.worth(i, second.shift)
			if sum > best {
				cut, best = i+1, sum
			}
		}
		end, start = cut, cut
	}
	return match{first, end}, alignment{start, second.shift}
}
