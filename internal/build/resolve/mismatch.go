package resolve

import (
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

func (s Sources) ifTrusted(part string) string {
	if part != "" {
		part = " " + part
	}
	return "; if you trust the change, run `" + s.LockCommand + " --update" + part + "`"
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

func itemFor(input lock.Input) fetch.Item {
	return fetch.Item{Name: input.Name(), URL: input.URL, Digest: input.Digest, Size: input.Size}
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
