package squashfs

import "github.com/klauspost/compress/zstd"

const (
	metadataSize = 8192
	metadataRaw  = 0x8000
)

// record builds little-endian fields.
type record []byte

func (r record) u16(values ...uint16) record { return appendAll(r, values, le.AppendUint16) }
func (r record) u32(values ...uint32) record { return appendAll(r, values, le.AppendUint32) }
func (r record) u64(values ...uint64) record { return appendAll(r, values, le.AppendUint64) }
func (r record) text(s string) record        { return append(r, s...) }

func appendAll[T any](r record, values []T, appendOne func([]byte, T) []byte) record {
	for _, v := range values {
		r = appendOne(r, v)
	}
	return r
}

// position is a block's offset in its table, and an offset within that block's uncompressed data.
type position struct {
	block  uint64
	offset uint16
}

func (p position) reference() uint64 { return p.block<<16 | uint64(p.offset) }

// metadata is a table, compressed in blocks as it grows.
type metadata struct {
	encoder *zstd.Encoder
	stored  record
	starts  []uint64
	pending []byte
	scratch []byte
}

func (m *metadata) next() position { return position{uint64(len(m.stored)), uint16(len(m.pending))} }

func (m *metadata) put(r record) {
	for len(r) > 0 {
		n := min(len(r), metadataSize-len(m.pending))
		m.pending, r = append(m.pending, r[:n]...), r[n:]
		if len(m.pending) == metadataSize {
			m.flush()
		}
	}
}

func (m *metadata) flush() {
	if len(m.pending) == 0 {
		return
	}
	m.starts = append(m.starts, uint64(len(m.stored)))
	m.scratch = m.encoder.EncodeAll(m.pending, m.scratch[:0])
	if len(m.scratch) < len(m.pending) {
		m.stored = append(m.stored.u16(uint16(len(m.scratch))), m.scratch...)
	} else {
		m.stored = append(m.stored.u16(uint16(len(m.pending))|metadataRaw), m.pending...)
	}
	m.pending = m.pending[:0]
}

// writeTo returns where the table starts.
func (m *metadata) writeTo(out *output) uint64 {
	m.flush()
	start := out.offset
	out.write(m.stored)
	return start
}

// writeIndexed writes the table, then header and the offset of each block. It returns where header starts.
func (m *metadata) writeIndexed(out *output, header record) uint64 {
	table := m.writeTo(out)
	for _, start := range m.starts {
		header = header.u64(table + start)
	}
	index := out.offset
	out.write(header)
	return index
}
