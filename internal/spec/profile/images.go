package profile

import (
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/spec/imagelist"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// Images adds to and removes from the images that are discovered in add-ons.
type Images struct {
	Include []string     // fully qualified
	Exclude []string     // the same, except that * stands for any text
	Lists   []ImageList  `json:",omitempty"`
	Verify  []VerifyRule `json:"-"`
	// TrustedRoot is nil for that of Sigstore's public instance.
	TrustedRoot *TrustedRoot `json:"-"`
}

// ImageList is a local or a downloaded list of images.
type ImageList struct {
	At     Position
	Name   string // of a local file, relative to the profile's directory
	URL    string
	Digest store.Digest // optional: the lock pins it otherwise
	// Entries is empty for a URL until a build has downloaded it.
	Entries []imagelist.Entry
}

// Listed returns the references in all of the lists.
func (i Images) Listed() []string {
	var refs []string
	for _, list := range i.Lists {
		for _, entry := range list.Entries {
			refs = append(refs, entry.Ref.String())
		}
	}
	return refs
}

var imagesShape = object("images", "Adds to or removes from the images that bundler finds in add-ons, and says who must have signed them.",
	texts("include", "Images to bundle although no add-on names them."),
	listOf("lists", "Lists of images to bundle, with one reference a line: files or URLs.", short(object("", "",
		text("url", "The URL of the list."),
		text("sha256", "The list's SHA-256. If omitted, the lock pins whatever is first downloaded."),
	))),
	texts("exclude", "Images of add-ons and lists to leave out. A name without a tag matches every tag; * matches any text."),
	verifyShape,
	text("trustedRoot", "The file or URL of the authorities that keyless signatures are checked against. Default: those of Sigstore's public instance."),
)

func (l *loader) images(v value) Images {
	return Images{
		Include: sortedSet(each(v.Get("include"), imageName)), Exclude: sortedSet(each(v.Get("exclude"), imagePattern)),
		Lists: l.imageLists(v.Get("lists")), Verify: l.verifyRules(v.Get("verify")), TrustedRoot: l.trustedRoot(v.Get("trustedRoot")),
	}
}

func imagePattern(v value) string {
	if strings.Contains(v.Text(), "*") {
		return v.Text()
	}
	return imageName(v)
}

func (l *loader) imageLists(v value) []ImageList {
	var lists []ImageList
	digests := map[string]store.Digest{}
	for _, item := range v.Items() {
		list := l.imageList(item)
		other, repeated := digests[list.URL]
		if repeated && other != list.Digest {
			item.Errorf("this URL is already listed, with another sha256 or none; keep one of them")
		}
		digests[list.URL], lists = list.Digest, append(lists, list)
	}
	return lists
}

func (l *loader) imageList(v value) ImageList {
	list := ImageList{At: v.At()}
	switch {
	case v.IsMap():
		if required(v.Get("url"), "give the list's URL, or write a local path directly as the list item") {
			list.URL, list.Digest = address(v.Get("url"), "https", "http"), digest(v.Get("sha256"))
		}
	case strings.Contains(v.Text(), "://"):
		list.URL = address(v, "https", "http")
	default:
		list.Name, list.Entries = l.localImageList(v)
	}
	return list
}

func (l *loader) localImageList(v value) (name string, entries []imagelist.Entry) {
	file, info := l.path(v)
	if info == nil {
		return "", nil
	}
	if !info.Mode().IsRegular() {
		v.Errorf("%s is not a regular file; name each list", file.Host)
		return "", nil
	}
	data, err := bytesize.ReadFile(file.Host, imagelist.MaxSize)
	if err == nil {
		entries, err = imagelist.Parse(file.Host, data)
	}
	if err != nil {
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			v.Errorf("%s", problem)
		}
	}
	return file.Name, entries
}

// imageName fully qualifies a reference as containerd does, but adds no default tag.
func imageName(v value) string {
	if !v.IsSet() {
		return ""
	}
	if found := placeholder.FindString(v.Text()); found != "" {
		v.Errorf("%s is a placeholder that a build service fills in; give the published name", found)
	}
	ref, err := imageref.Parse(v.Text())
	if err != nil {
		v.Errorf("%v", err)
		return ""
	}
	return ref.String()
}
