package compose

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func (n *node) files(ctx context.Context) error {
	for _, file := range n.profile.Files {
		content, err := n.checkedContent(ctx, file)
		if err != nil {
			return fmt.Errorf("%s: files: %s: %w", file.At, file.Path, err)
		}
		entry := layout.NewFile(file.Path, layout.ModeOf(file.Mode), content)
		entry.Owner, entry.Group = account(file.Owner), account(file.Group)
		if err := n.archChecker().File(ctx, entry); err != nil {
			return err
		}
		if err := n.add("the file at "+file.At.String(), bundle.Entry{Entry: entry, Role: file.Role}); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) checkedContent(ctx context.Context, file profile.File) (store.Blob, error) {
	if err := checkPath(file.Path); err != nil {
		return store.Blob{}, failure.Input.Mark(err)
	}
	content, err := n.content(ctx, file)
	if err != nil || path.Dir(file.Path) != dropIns {
		return content, err
	}
	data, err := n.blobs.Read(content.Digest, yamldoc.MaxSize)
	if err != nil {
		return store.Blob{}, err
	}
	return content, failure.Input.Mark(checkDropIn(n.profile, file.Path, data))
}

func (n *node) content(ctx context.Context, file profile.File) (store.Blob, error) {
	switch {
	case file.Template:
		text, err := Render(n.profile, n.lock.RKE2.Version, n.config.Arch, file)
		if err != nil {
			return store.Blob{}, failure.Input.Mark(err)
		}
		return derived.Put(n.blobs, text)
	case file.From != nil:
		return n.local(ctx, *file.From)
	case file.URL != "":
		return n.download(ctx, file)
	}
	return derived.Put(n.blobs, []byte(file.Content))
}

// local reads a file a second time only if the store lacks it.
func (n *node) local(ctx context.Context, from profile.Path) (store.Blob, error) {
	file, err := os.Open(from.Host)
	if err != nil {
		return store.Blob{}, failure.Input.Mark(err)
	}
	defer file.Close()
	var hasher store.Hasher
	if _, err := io.Copy(&hasher, stream.Reader(ctx, file)); err != nil {
		return store.Blob{}, failure.Input.Mark(err)
	}
	if blob, ok := n.blobs.Stat(hasher.Blob().Digest); ok {
		return blob, nil
	}
	return n.blobs.Put(stream.Section(ctx, file, hasher.Blob().Size))
}

func (n *node) download(ctx context.Context, file profile.File) (store.Blob, error) {
	address, member := file.Download(n.config.Arch)
	i := slices.IndexFunc(n.pinned.Files, func(input lock.Input) bool {
		return input.URL == address && input.Digest == file.Digest[n.config.Arch]
	})
	if i < 0 {
		return store.Blob{}, failure.Input.Errorf("the lock does not pin %s", address)
	}
	input := n.pinned.Files[i]
	if member == "" {
		return input.Blob(), nil
	}
	tag := "member/v1/" + string(input.Digest) + "/" + member
	if digest, ok := n.blobs.Tag(tag); ok {
		if blob, ok := n.blobs.Stat(digest); ok {
			return blob, nil
		}
	}
	whole, err := n.blobs.OpenVerified(ctx, input.Digest)
	if err != nil {
		return store.Blob{}, err
	}
	defer whole.Close()
	var blob store.Blob
	err = archive.Member(stream.Section(ctx, whole, input.Size), input.Name(), member, func(r io.Reader) (err error) {
		blob, err = n.blobs.Put(r)
		return err
	})
	if err != nil {
		return store.Blob{}, failure.Input.Errorf("%s: %w", address, err)
	}
	return blob, n.blobs.SetTag(tag, blob.Digest)
}
