package slot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/imagestore"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const mountPoint = "/run/bundler/staged"

// stageArchives gives the running RKE2 the new root's images, since an upgraded server makes every node run them. It
// copies the archives, as the slot does not stay mounted. An archive that would move a tag waits for the reboot.
func (m *machine) stageArchives(ctx context.Context, next Root) (err error) {
	if m.DryRun {
		return nil
	}
	if err := m.disk.MakeDirs(mountPoint); err != nil {
		return err
	}
	dir, err := m.disk.Resolve(mountPoint)
	if err != nil {
		return err
	}
	if err := m.Host.Do(ctx, "mount", "-t", "squashfs", "-o", "ro,nodev,nosuid,noexec", m.booted.Devices[next.Slot], dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.Host.Do(context.WithoutCancel(ctx), "umount", dir)) }()
	if err := m.copyArchives(ctx, rootdir.OpenChroot(dir)); err != nil {
		return fmt.Errorf("%w\nthe slot is written, but RKE2 lacks the new images; fix that, and stage the update again", err)
	}
	m.Staged.Supplied = true
	return m.save()
}

// unmountStale unmounts the idle slot, if a killed command has left it mounted.
func (m *machine) unmountStale(ctx context.Context) error {
	if mounted, _ := m.disk.List(mountPoint); len(mounted) == 0 || m.DryRun {
		return nil
	}
	dir, err := m.disk.Resolve(mountPoint)
	if err != nil {
		return err
	}
	return m.Host.Do(ctx, "umount", dir)
}

func (m *machine) copyArchives(ctx context.Context, from *rootdir.Chroot) error {
	release, err := firstboot.ReadRelease(from)
	if err != nil {
		return err
	}
	var archives []imagestore.Archive
	for _, name := range slices.Sorted(maps.Keys(release.Archives)) {
		a := imagestore.Archive{Path: name, Open: func() (io.ReadCloser, error) { return from.Open(release.Archives[name]) }}
		a.Images = a.List()
		archives = append(archives, a)
	}
	held, err := generation.HoldBack(ctx, m.Host, archives)
	if err != nil {
		return err
	}
	sizes := map[string]int64{}
	for name, source := range release.Archives {
		if present, _ := m.disk.Lstat(name); present != nil || slices.Contains(held, name) {
			continue
		}
		info, err := from.Stat(source)
		if info == nil {
			return errors.Join(fmt.Errorf("the staged root lacks %s", source), err)
		}
		sizes[name] = info.Size()
	}
	if err := m.Host.CheckSpace(sizes); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		m.Stepf("Adding %s", name)
		if !slices.Contains(m.Archives, name) {
			m.Archives = append(m.Archives, name)
		}
		if err := m.save(); err != nil {
			return err
		}
		content, err := from.Open(release.Archives[name])
		if err != nil {
			return err
		}
		if err := errors.Join(m.disk.Put(layout.NewFile(name, 0o644, store.Blob{Size: sizes[name]}), content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// unstage removes what staging put on the data partition, but not the symlinks that a booted root put in its place.
func (m *machine) unstage() error {
	if m.DryRun {
		return nil
	}
	for _, name := range append(slices.Clone(m.Archives), imageFile, layout.ImagesDir+"/"+rootdir.TempName) {
		if info, _ := m.disk.Lstat(name); info != nil && info.Mode().IsRegular() {
			if err := m.disk.Remove(name); err != nil {
				return err
			}
		}
	}
	m.Archives = nil
	return nil
}
