package secret

import (
	"bytes"
	"context"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/stream"
	"github.com/bundler/bundler/internal/build/compose"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const fileRemedy = "take that out, or declare the file under secrets"

func placeOf(file profile.File) place {
	p := place{at: file.At, name: "files/" + label(file.Path), title: "files: " + file.Path, remedy: fileRemedy}
	if file.From != nil {
		p.title += " (from " + file.From.Name + ")"
	}
	return p
}

// Files searches the local entries of the files section. Call Settings first, which finds the paths of token files.
func (c *Check) Files(ctx context.Context, version rke2.Version) error {
	for _, file := range c.profile.Files {
		if err := c.local(ctx, file, version); err != nil {
			return file.At.Errorf("files: %s: %w", file.Path, err)
		}
	}
	c.paths()
	return nil
}

func (c *Check) local(ctx context.Context, file profile.File, version rke2.Version) error {
	s := searchOf(file)
	switch {
	case file.Template:
		return c.template(file, version)
	case file.From != nil:
		return c.hostFile(ctx, file)
	default:
		if err := s.file(file.Path, strings.NewReader(file.Content)); err != nil {
			return err
		}
	}
	c.add(placeOf(file), s.result)
	return nil
}

// Templates searches what the templates of the files section give on each node.
func (c *Check) Templates(version rke2.Version) error {
	for _, file := range c.profile.Files {
		if !file.Template {
			continue
		}
		if err := c.template(file, version); err != nil {
			return file.At.Errorf("files: %s: %w", file.Path, err)
		}
	}
	return nil
}

func (c *Check) template(file profile.File, version rke2.Version) error {
	template, err := compose.ReadTemplate(c.profile, file)
	if err != nil {
		return failure.Input.Mark(err)
	}
	search := func(node string, text []byte) error {
		s, at := searchOf(file), placeOf(file)
		if node != "" {
			at.title += ", on " + node
		}
		err := s.file(file.Path, bytes.NewReader(text))
		c.add(at, s.result)
		return err
	}
	for _, arch := range c.profile.Arch {
		if err := template.Each(version, arch, search); err != nil {
			return failure.Input.Mark(err)
		}
	}
	// The bundle then holds the source, with its comments and the branches that no node takes.
	if template.ForNodes() {
		return search("", template.Source)
	}
	return nil
}

// searchOf starts the search of a file. Image archives are not opened, just as images from a registry are not.
func searchOf(file profile.File) search {
	s := newSearch(everything)
	s.inArchive = path.Dir(file.Path) == layout.ImagesDir
	return s
}

func (c *Check) hostFile(ctx context.Context, file profile.File) error {
	source, err := os.Open(file.From.Host)
	if err != nil {
		return failure.Input.Mark(err)
	}
	defer source.Close()
	stamp, size, err := stampOf(source)
	if err != nil {
		return err
	}
	return c.searchOnce(ctx, placeOf(file), stamp, func() (*result, error) {
		s := searchOf(file)
		return s.result, s.file(file.Path, stream.Section(ctx, source, size))
	})
}

// Download searches one member of a download, or all of it if member is "". It calls fetch to put the download in the
// store, unless the result is cached.
func (c *Check) Download(ctx context.Context, file profile.File, input lock.Input, member string, fetch func() error) error {
	err := c.searchOnce(ctx, placeOf(file), string(input.Digest)+"/"+member, func() (*result, error) {
		if err := fetch(); err != nil {
			return nil, err
		}
		whole, err := c.blobs.OpenVerified(ctx, input.Digest)
		if err != nil {
			return nil, err
		}
		defer whole.Close()
		// Archives in a download are not opened, because many contain keys for their tests.
		s, content := newSearch(everything), stream.Section(ctx, whole, input.Size)
		s.inArchive = true
		if member == "" {
			return s.result, s.file(file.Path, content)
		}
		err = archive.Member(content, input.Name(), member, func(r io.Reader) error { return s.file(file.Path, r) })
		return s.result, failure.Input.Mark(err)
	})
	c.paths()
	return err
}

// paths reports the files whose destination makes them a secret, whatever they contain.
func (c *Check) paths() {
	c.mutex.Lock()
	named := slices.Clone(c.tokenFiles)
	c.mutex.Unlock()
	for _, file := range c.profile.Files {
		s := newSearch(everything)
		switch {
		case file.Path == rke2.TokenFile:
			// compose rejects this path, and no waiver is offered because a node would refuse the bundle.
		case isSecretPath(file.Path):
			s.report("", "is a file in which RKE2 keeps a secret", tokenRemedy)
		case slices.Contains(named, file.Path):
			s.report("", "is named as the file of a token, which is a secret", "declare the file under secrets, or "+tokenRemedy)
		}
		c.add(placeOf(file), s.result)
	}
}
