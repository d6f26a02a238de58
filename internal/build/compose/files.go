package compose

import (
	"context"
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
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func (c *composer) files(ctx context.Context) error {
	for _, file := range c.profile.Files {
		content, forNodes, err := c.checkedContent(ctx, file)
		if err != nil {
			return file.At.Errorf("files: %s: %w", file.Path, err)
		}
		entry := layout.NewFile(file.Path, layout.ModeOf(file.Mode), content)
		entry.Owner, entry.Group = account(file.Owner), account(file.Group)
		if err := c.checker.File(ctx, entry); err != nil {
			return err
		}
		if err := c.checkOwnImages(ctx, entry); err != nil {
			return file.At.Errorf("files: %s: %w", file.Path, err)
		}
		if err := c.add("the file at "+file.At.String(), bundle.Entry{Entry: entry, Role: file.Role, Template: forNodes}); err != nil {
			return err
		}
	}
	return nil
}

// checkedContent also reports whether the content is a template for nodes to fill in.
func (c *composer) checkedContent(ctx context.Context, file profile.File) (content store.Blob, forNodes bool, err error) {
	if err := checkFile(c.profile, c.lock.RKE2.Version, []rke2.Arch{c.config.Arch}, file); err != nil {
		return content, false, failure.Input.Mark(err)
	}
	if file.Template {
		return c.template(file)
	}
	content, err = c.content(ctx, file)
	if err != nil || path.Dir(file.Path) != dropIns {
		return content, false, err
	}
	data, err := c.blobs.Read(content.Digest, yamldoc.MaxSize)
	if err != nil {
		return content, false, err
	}
	return content, false, failure.Input.Mark(checkDropIn(c.profile, file.Path, data))
}

func (c *composer) template(file profile.File) (content store.Blob, forNodes bool, err error) {
	template, err := ReadTemplate(c.profile, file)
	if err != nil {
		return content, false, failure.Input.Mark(err)
	}
	text, err := template.delivered(c.lock.RKE2.Version, c.config.Arch)
	if err != nil {
		return content, false, failure.Input.Mark(err)
	}
	content, err = derived.Put(c.blobs, text)
	return content, template.ForNodes(), err
}

func (c *composer) content(ctx context.Context, file profile.File) (store.Blob, error) {
	switch {
	case file.From != nil:
		return c.local(ctx, *file.From)
	case file.URL != "":
		return c.download(ctx, file)
	}
	return derived.Put(c.blobs, []byte(file.Content))
}

// local copies a file of the build host into the store. It hashes the file first, to skip the write if it is there.
func (c *composer) local(ctx context.Context, from profile.Path) (store.Blob, error) {
	file, err := os.Open(from.Host)
	if err != nil {
		return store.Blob{}, failure.Input.Mark(err)
	}
	defer file.Close()
	var hasher store.Hasher
	if _, err := io.Copy(&hasher, stream.Reader(ctx, file)); err != nil {
		return store.Blob{}, failure.Input.Mark(err)
	}
	if blob, ok := c.blobs.Stat(hasher.Blob().Digest); ok {
		return blob, nil
	}
	return c.blobs.Put(stream.Section(ctx, file, hasher.Blob().Size))
}

func (c *composer) download(ctx context.Context, file profile.File) (store.Blob, error) {
	address, member := file.Download(c.config.Arch)
	i := slices.IndexFunc(c.pinned.Files, func(input lock.Input) bool {
		return input.URL == address && input.Digest == file.Digest[c.config.Arch]
	})
	if i < 0 {
		return store.Blob{}, failure.Input.Errorf("the lock does not pin %s", address)
	}
	input := c.pinned.Files[i]
	if member == "" {
		return input.Blob(), nil
	}
	tag := "member/v1/" + string(input.Digest) + "/" + member
	if digest, ok := c.blobs.Tag(tag); ok {
		if blob, ok := c.blobs.Stat(digest); ok {
			return blob, nil
		}
	}
	whole, err := c.blobs.OpenVerified(ctx, input.Digest)
	if err != nil {
		return store.Blob{}, err
	}
	defer whole.Close()
	var blob store.Blob
	err = archive.Member(stream.Section(ctx, whole, input.Size), input.Name(), member, func(r io.Reader) (err error) {
		blob, err = c.blobs.Put(r)
		return err
	})
	if err != nil {
		return store.Blob{}, failure.Input.Errorf("%s: %w", address, err)
	}
	return blob, c.blobs.SetTag(tag, blob.Digest)
}
