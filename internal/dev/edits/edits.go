// Package edits makes seeded content for tests of patches, and changes it as releases and accidents do.
package edits

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
)

// An instruction is call and a four-byte address, or any other byte alone.
const call = 0xe8

// Program returns bytes that compress about as well as machine code does, and that have addresses throughout.
func Program(random *rand.Rand, size int) []byte {
	code := make([]byte, 0, size+32)
	for len(code) < size {
		switch n := random.IntN(12); {
		case n == 0:
			code = binary.LittleEndian.AppendUint32(append(code, call), uint32(random.IntN(64))<<12)
		case n < 3:
			code = append(code, "\x48\x89\x44\x24\x08\x48\x8b\x5c\x24\x10"[random.IntN(6):]...)
		default:
			code = append(code, byte(random.IntN(64)))
		}
	}
	return code[:size]
}

// Rebuild returns what a compiler makes of a small change: a few new functions, and every address moved.
func Rebuild(random *rand.Rand, program []byte) []byte {
	code, moved := slices.Clone(program), uint32(16+16*random.IntN(100))
	for i := 0; i+5 <= len(code); i++ {
		if code[i] == call && random.IntN(1000) > 0 {
			binary.LittleEndian.PutUint32(code[i+1:], binary.LittleEndian.Uint32(code[i+1:])+moved)
			i += 4
		}
	}
	for range 3 {
		code = slices.Insert(code, random.IntN(len(code)+1), Program(random, 300)...)
	}
	return code
}

// Scramble returns data after up to 20 edits of any kind and size.
func Scramble(random *rand.Rand, data []byte) []byte {
	data = slices.Clone(data)
	for range random.IntN(21) {
		from := random.IntN(len(data) + 1)
		to := min(from+random.IntN(1<<random.IntN(16)), len(data))
		switch random.IntN(7) {
		case 0:
			data = slices.Delete(data, from, to)
		case 1:
			data = slices.Insert(data, from, Program(random, random.IntN(1<<random.IntN(14)))...)
		case 2:
			data = slices.Insert(data, random.IntN(len(data)+1), slices.Clone(data[from:to])...)
		case 3:
			data = slices.Concat(data[from:], data[:from])
		case 4:
			clear(data[from:to])
		case 5:
			data = slices.Concat(data[:from], Rebuild(random, data[from:to]), data[to:])
		case 6:
			for i := from; i < to; i += 1 + random.IntN(9) {
				data[i] ^= 1 << random.IntN(8)
			}
		}
	}
	return data
}
