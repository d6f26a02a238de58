package update

import (
	"context"
	"io"
	"slices"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/scratch"
	"github.com/bundler/bundler/pkg/store"
)

// AddBase lets a patch start from base, which must have been joined to the update's source.
func (u *Update) AddBase(base *Update) {
	// The base may be a delta itself, and the update's source reaches all the bases.
	u.bases = append(u.bases, &Update{MultiArch: base.MultiArch, Source: u.Source})
}

// CheckPatch follows the recipes for every architecture from the update's bases, with scratch files in dir. It returns
// the chunks that it has made and verified, each once.
func (u *Update) CheckPatch(ctx context.Context, dir string) (made []oci.Descriptor, _ error) {
	platforms, err := u.Platforms(ctx)
	if err != nil {
		return nil, err
	}
	seen := map[store.Digest]bool{}
	for _, p := range platforms {
		if !p.IsPatched() {
			continue
		}
		kept, err := scratch.New(dir)
		if err != nil {
			return nil, err
		}
		err = p.Rebuild(ctx, Workshop{Dir: dir, Kept: kept})
		_ = kept.Close() // nothing reads it again
		if err != nil {
			return nil, err
		}
		for _, chunk := range p.Chunks() {
			if export.Patched(u.Source, chunk.Digest) && !seen[chunk.Digest] {
				seen[chunk.Digest], made = true, append(made, chunk)
			}
		}
	}
	return made, nil
}

// oldFile is a file that a patch starts from. Either the node has it as content, or base has its chunks.
type oldFile struct {
	content io.ReaderAt
	base    *Platform
	File
}

type oldFiles []oldFile

func (p *Platform) findOld(ctx context.Context, needed []patch.Held, running map[store.Blob]io.ReaderAt) (old oldFiles, _ error) {
	var offered oldFiles
	for blob, content := range running {
		offered = append(offered, oldFile{content: content, File: File{Blob: blob}})
	}
	for _, base := range p.bases {
		if !slices.Contains(base.Arches(), p.Arch) {
			continue
		}
		before, err := base.Platform(ctx, p.Arch)
		if err != nil {
			return nil, err
		}
		for _, f := range before.Files() {
			if oci.Require(base.Source, f.Chunks) == nil {
				offered = append(offered, oldFile{base: before, File: f})
			}
		}
	}
	for _, held := range needed {
		i := slices.IndexFunc(offered, func(f oldFile) bool { return held == patch.Held{Blob: f.Blob} })
		if i < 0 {
			return nil, p.wrongBase(running != nil)
		}
		old = append(old, offered[i])
	}
	return old, nil
}

func (p *Platform) wrongBase(onNode bool) error {
	base := "another update"
	if e, ok := p.source.(*export.Export); ok && e.Base != nil {
		base = e.Base.String()
	}
	if onNode {
		return failure.Input.Errorf("this is a patch, and needs %s as its base\n%s", base, otherVersion)
	}
	return failure.Input.Errorf("this is a patch, and needs all of %s as its base; give --base that update", base)
}

// size is the space that open takes.
func (old oldFiles) size() (size int64) {
	for _, f := range old {
		if f.base != nil {
			size += f.Size
		}
	}
	return size
}

func (old oldFiles) open(ctx context.Context, space *scratch.File) (_ map[patch.Held]io.ReaderAt, err error) {
	held := map[patch.Held]io.ReaderAt{}
	for _, f := range old {
		if f.base != nil {
			if f.content, err = f.base.Spool(ctx, f.File, space); err != nil {
				return nil, err
			}
		}
		held[patch.Held{Blob: f.Blob}] = f.content
	}
	return held, nil
}
