package bootspec

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/bundler/bundler/pkg/store"
)

// BlockSize is the size of dm-verity's data blocks and hash blocks.
const BlockSize = 4096

const (
	blocksArg = "bundler.blocks="
	hashArg   = "bundler.hash="
	// maxBlocks is a root of 16 TiB.
	maxBlocks = 1 << 32
)

// Root identifies a root filesystem. A slot holds its Blocks, directly followed by its dm-verity hash tree (format 1,
// SHA-256, no salt, no superblock, top block first). The kernel arguments name no slot, so one signed kernel image
// works for both: /init picks the slot whose top block has this Hash.
type Root struct {
	Blocks int64        `json:"blocks"`
	Hash   store.Digest `json:"hash"`
}

// TreeOffset is the offset at which the filesystem ends and the hash tree starts.
func (r Root) TreeOffset() int64 { return r.Blocks * BlockSize }

// KernelArgs returns the arguments that ParseRoot reads.
func (r Root) KernelArgs() []string {
	return []string{blocksArg + strconv.FormatInt(r.Blocks, 10), hashArg + r.Hash.Hex()}
}

// ParseRoot reads the kernel's command line.
func ParseRoot(commandLine string) (Root, error) {
	var blocks, hash string
	for arg := range strings.FieldsSeq(commandLine) {
		if value, ok := strings.CutPrefix(arg, blocksArg); ok {
			blocks = value
		} else if value, ok := strings.CutPrefix(arg, hashArg); ok {
			hash = value
		}
	}
	count, err := strconv.ParseInt(blocks, 10, 64)
	if err != nil || count < 2 || count > maxBlocks {
		return Root{}, fmt.Errorf("the kernel's command line has no valid %s", blocksArg)
	}
	digest, err := store.ParseDigest("sha256:" + hash)
	if err != nil {
		return Root{}, fmt.Errorf("the kernel's command line has no valid %s", hashArg)
	}
	return Root{Blocks: count, Hash: digest}, nil
}
