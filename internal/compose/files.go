package compose

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/archive"
	"github.com/bundler/bundler/internal/bundle"
	"github.com/bundler/bundler/internal/failure"
	"github.com/bundler/bundler/internal/lock"
	"github.com/bundler/bundler/internal/profile"
	"github.com/bundler/bundler/internal/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func (n *node) files() error {
	for _, file := range n.profile.Files {
		source := fmt.Sprintf("%s: files", file.At)
		content, err := n.content(file)
		if err == nil {
			err = n.checkSettings(file.Path, content)
		}
		if err != nil {
			return fmt.Errorf("%s: %s: %w", source, file.Path, err)
		}
		entry := layout.NewFile(file.Path, layout.ModeOf(file.Mode), content)
		entry.Owner, entry.Group = account(file.Owner), account(file.Group)
		if err := n.add("the file at "+file.At.String(), bundle.Entry{Entry: entry, Role: file.Role}); err != nil {
			return err
		}
	}
	return nil
}

// Check finds the faults in a profile's files that need no download to find.
func Check(prof *profile.Profile) error {
	var errs []error
	for _, file := range prof.Files {
		err := checkPath(file.Path)
		if err == nil && file.Template {
			_, err = render(file, factsOf(prof, prof.RKE2.Version, prof.Arch[0]))
		}
		if err != nil {
			errs = append(errs, failure.Input.Errorf("%s: files: %s: %w", file.At, file.Path, err))
		}
	}
	return errors.Join(errs...)
}

func checkPath(name string) error {
	switch {
	case slices.Contains(rke2.SecretFiles(), name):
		return errors.New("this file is a secret, and a bundle holds none; give the token with --token-file when you apply")
	case name == rke2.ConfigFile:
		return errors.New("bundler writes this file; put the settings in rke2.config")
	case strings.HasPrefix(name, layout.ImagesDir+"/") && path.Ext(name) == ".txt":
		return errors.New("RKE2 would try to pull every image in this list; use images.include")
	}
	return nil
}

var secretSetting = regexp.MustCompile(`(?m)^\W{0,3}((?:agent-)?token|etcd-s3-secret-key|etcd-s3-session-token)["']?\s*:`)

// checkSettings holds a drop-in to the rule for rke2.config.
func (n *node) checkSettings(name string, content store.Blob) error {
	if path.Dir(name) != rke2.ConfigFile+".d" {
		return nil
	}
	data, err := n.blobs.Read(content.Digest, maxTemplate)
	if err != nil {
		return err
	}
	if match := secretSetting.FindSubmatch(data); match != nil {
		return failure.Input.Errorf("sets %s, and a bundle holds no secrets; give the token with --token-file when you apply", match[1])
	}
	return nil
}

func (n *node) content(file profile.File) (store.Blob, error) {
	switch {
	case file.Template:
		text, err := render(file, factsOf(n.profile, n.lock.RKE2.Version, n.config.Arch))
		if err != nil {
			return store.Blob{}, failure.Input.Mark(err)
		}
		return n.store(text)
	case file.From != nil:
		return n.local(*file.From)
	case file.URL != "":
		return n.download(file)
	}
	return n.store([]byte(file.Content))
}

// local reads a file a second time only if the store lacks it.
func (n *node) local(from profile.Path) (store.Blob, error) {
	file, err := os.Open(from.Host)
	if err != nil {
		return store.Blob{}, failure.Input.Mark(err)
	}
	defer file.Close()
	var hasher store.Hasher
	if _, err := io.Copy(&hasher, file); err != nil {
		return store.Blob{}, failure.Input.Mark(err)
	}
	if blob, ok := n.blobs.Stat(hasher.Blob().Digest); ok {
		return blob, nil
	}
	return n.blobs.Put(io.NewSectionReader(file, 0, hasher.Blob().Size))
}

func (n *node) download(file profile.File) (store.Blob, error) {
	address, member := file.Download(n.config.Arch)
	i := slices.IndexFunc(n.pinned.Files, func(input lock.Input) bool { return input.URL == address })
	if i < 0 {
		return store.Blob{}, failure.Input.Errorf("the lock does not pin %s", address)
	}
	input := n.pinned.Files[i]
	if member == "" {
		return input.Blob(), nil
	}
	return n.remembered("member/v1/"+string(input.Digest)+"/"+member, func() (blob store.Blob, err error) {
		whole, err := n.blobs.Open(input.Digest)
		if err != nil {
			return store.Blob{}, err
		}
		defer whole.Close()
		err = archive.Member(io.NewSectionReader(whole, 0, input.Size), input.Name(), member, func(r io.Reader) (err error) {
			blob, err = n.blobs.Put(r)
			return err
		})
		if err != nil {
			return store.Blob{}, failure.Input.Errorf("%s: %w", address, err)
		}
		return blob, nil
	})
}
