package osimage

import (
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

func encryption(in Input) *bootspec.Encryption {
	if in.TPMPolicy == nil {
		return nil
	}
	return &bootspec.Encryption{PolicyKey: in.TPMPolicy.Key().PEM()}
}

// encryptionOverhead is how much of the data partition the filesystem cannot use.
func encryptionOverhead(in Input) int64 {
	if in.TPMPolicy == nil {
		return 0
	}
	return luks.DataOffset
}

// imageWithPolicy builds the node's kernel image. The policy is not among the parts, from which the installer's image is
// built too, because an installer must not be able to open a node.
func imageWithPolicy(in Input, parts uki.Parts) ([]byte, error) {
	if in.TPMPolicy == nil {
		return uki.Build(parts)
	}
	return uki.BuildWithPolicy(parts, in.TPMPolicy.Sign)
}
