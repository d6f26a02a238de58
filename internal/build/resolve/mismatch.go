package resolve

import (
	"cmp"

	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/pkg/fetch"
)

// A download that does not have its digest is blamed on the source of that digest: the lock, the profile, or upstream's
// own metadata. Only for the lock does an update help. The texts here are for fetch.Item.Advice.

const notAsInProfile = "the file does not have the sha256 that the profile gives; " +
	"check the URL or try another mirror, and correct its sha256 only if you trust the file"

// notAsListed is for a digest that upstream publishes in the file named by list.
func notAsListed(list string) string {
	return "the file disagrees with upstream's own " + list + ", so one of the two is damaged or out of date; " +
		"have the mirror copy both again, or try another mirror or version"
}

func (s Sources) notAsLocked(part string) string {
	return "the file is not the one that the lock pins" + s.ifTrusted(part)
}

// notAsReleased is for a digest in a release's checksum file, which upstream may have replaced since it was pinned.
func (r *resolver) notAsReleased(checksums lock.Input) string {
	if _, kept := r.kept(PartRKE2, checksums.URL); kept {
		return "the file disagrees with the " + checksums.Name() + " that the lock pins" + r.ifTrusted(PartRKE2)
	}
	return notAsListed(checksums.Name())
}

// fileItem is the download for an entry of files, whose digest always comes from the profile.
func fileItem(input lock.Input) fetch.Item {
	item := itemFor(input)
	item.Advice = notAsInProfile
	return item
}

func (s Sources) lockedItem(input lock.Input, part string) fetch.Item {
	item := itemFor(input)
	item.Advice = s.notAsLocked(part)
	return item
}

// lockedItems returns the downloads of a lock, each with the update that would pin it afresh.
func (s Sources) lockedItems(locked *lock.Lock) []fetch.Item {
	known := map[lock.Input]fetch.Item{}
	for _, platform := range locked.Platforms {
		// What the loops below do not claim is a package or a key.
		for _, input := range platform.Inputs() {
			known[input] = s.lockedItem(input, PartRPM)
		}
		if platform.Tarball != nil {
			known[*platform.Tarball] = s.lockedItem(*platform.Tarball, PartRKE2)
		}
		for _, archive := range platform.ImageArchives {
			known[archive.Input] = s.lockedItem(archive.Input, PartRKE2)
		}
		for _, plugins := range platform.CNIPlugins {
			known[plugins.Input] = s.lockedItem(plugins.Input, PartCNIPlugins)
		}
		for _, file := range platform.Files {
			known[file] = fileItem(file)
		}
	}
	var items []fetch.Item
	for _, input := range locked.Inputs() {
		items = append(items, cmp.Or(known[input], s.lockedItem(input, "")))
	}
	return items
}
