package squashfs

import (
	"crypto/sha256"
	"slices"
)

// fragment is the location of a block that several small files share.
type fragment struct {
	start uint64
	size  uint32
}

// planFragments assigns each small file its place in a fragment block.
//
// If each block were filled completely, one new file would shift all later ones and make deltas large. Instead, a run
// of files that is too large for a block is split before the path with the lowest hash, and both halves likewise.
// Whether a block starts at a file then depends only on the files within one block's distance.
func planFragments(files []*inode) {
	var small []*inode
	var ranks []uint64
	for _, in := range files {
		if in.node.Size > 0 && in.node.Size < blockSize && !in.node.Packed {
			sum := sha256.Sum256([]byte(in.path))
			small, ranks = append(small, in), append(ranks, le.Uint64(sum[:]))
		}
	}
	if len(small) > 0 {
		cutFragments(small, ranks, 0)
	}
}

// cutFragments numbers the blocks of run from first, and returns the next free number.
func cutFragments(run []*inode, ranks []uint64, first uint32) uint32 {
	var used int64
	for _, in := range run {
		in.fragment, in.fragmentOffset = first, uint32(used)
		used += in.node.Size
		if used > blockSize {
			cut := 1 + slices.Index(ranks[1:], slices.Min(ranks[1:]))
			return cutFragments(run[cut:], ranks[cut:], cutFragments(run[:cut], ranks[:cut], first))
		}
	}
	run[len(run)-1].endsFragment = true
	return first + 1
}
