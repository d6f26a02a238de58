package rpm

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/cavaliergopher/cpio"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/archive"
)

const (
	tagFileSizes     tag = 1028
	tagFileModes     tag = 1030
	tagFileDevices   tag = 1033
	tagFileTimes     tag = 1034
	tagFileLinks     tag = 1036
	tagFileFlags     tag = 1037
	tagFileOwners    tag = 1039
	tagFileGroups    tag = 1040
	tagLongFileSizes tag = 5008
	tagFileCaps      tag = 5010

	flagNoReplace = 1 << 4
	flagGhost     = 1 << 6
)

// installScripts lists the scriptlets that an install runs, with the tags of their text and their interpreter.
var installScripts = []struct {
	name              string
	text, interpreter tag
}{
	{"%pretrans", 1151, 1153}, {"%pre", 1023, 1085}, {"%post", 1024, 1086}, {"%posttrans", 1152, 1154},
	{"%trigger", 1065, 1092}, {"%filetrigger", 5066, 5067}, {"%transfiletrigger", 5076, 5077},
}

// File is something that a package installs.
type File struct {
	Path         string // absolute and clean
	Mode         fs.FileMode
	Owner, Group string
	ModTime      int64
	Size         int64
	Link         string
	Major, Minor uint32
	// Capabilities is the value of the security.capability attribute, or "".
	Capabilities string
	// NoReplace marks a %config(noreplace) file, which does not overwrite an existing one.
	NoReplace bool
}

// Payload is a package that is ready to be unpacked.
type Payload struct {
	// Scriptlets names the scriptlets that an install would run, such as %post.
	Scriptlets []string

	files map[string]File // without %ghost files, which are not in the payload
	r     io.Reader
}

// OpenPayload reads the headers of the package in r, without verifying any signature.
func OpenPayload(r io.Reader) (*Payload, error) {
	_, main, err := readHeaders(r)
	if err != nil {
		return nil, err
	}
	if main.has(tagLongFileSizes) {
		return nil, failure.Input.Errorf("its payload is in the format of rpm 6, or of files above 4 GiB, which bundler cannot unpack; install it in the base")
	}
	p := &Payload{r: r}
	for _, script := range installScripts {
		if main.has(script.text) || main.has(script.interpreter) {
			p.Scriptlets = append(p.Scriptlets, script.name)
		}
	}
	p.files, err = main.installed()
	return p, err
}

func (h header) installed() (map[string]File, error) {
	paths, ok := h.files()
	for _, t := range []tag{tagFileOwners, tagFileGroups, tagFileLinks} {
		ok = ok && h.length(t) == len(paths)
	}
	if !ok || h.has(tagFileCaps) && h.length(tagFileCaps) != len(paths) {
		return nil, altered("its lists of files are inconsistent")
	}
	owners, groups, links, caps := h.texts(tagFileOwners), h.texts(tagFileGroups), h.texts(tagFileLinks), h.texts(tagFileCaps)
	sizes, times, flags := h.numbers(tagFileSizes), h.numbers(tagFileTimes), h.numbers(tagFileFlags)
	modes, devices := integers[uint16](h, tagFileModes, typeInt16), integers[uint16](h, tagFileDevices, typeInt16)
	if min(len(owners), len(groups), len(links), len(sizes), len(times), len(flags), len(modes), len(devices)) < len(paths) {
		return nil, altered("its lists of files are inconsistent")
	}
	files := map[string]File{}
	for i, name := range paths {
		if flags[i]&flagGhost != 0 {
			continue
		}
		file := File{
			Path: path.Clean("/" + name), Mode: (&cpio.Header{Mode: cpio.FileMode(modes[i])}).FileInfo().Mode(),
			Owner: owners[i], Group: groups[i], ModTime: int64(times[i]), Link: links[i],
			Major: uint32(devices[i] >> 8), Minor: uint32(devices[i] & 0xff), NoReplace: flags[i]&flagNoReplace != 0,
		}
		if file.Mode.IsRegular() {
			file.Size = int64(sizes[i])
		}
		if i < len(caps) {
			if file.Capabilities, ok = encodeCapabilities(caps[i]); !ok {
				return nil, failure.Input.Errorf("bundler cannot read the capabilities %.100q of %.200q; install the package in the base", caps[i], name)
			}
		}
		files[file.Path] = file
	}
	return files, nil
}

// Unpack calls visit once for each inode, with all of its hard links, and reads the package to its end. As in rpm, a
// file's metadata comes from the header, and only its content from the payload.
func (p *Payload) Unpack(visit func(names []File, content io.Reader) error) error {
	plain, err := archive.Sniff(p.r)
	if err != nil {
		return damagedPayload(err)
	}
	defer plain.Close()
	members := cpio.NewReader(plain)
	linked := map[int64][]File{}
	for {
		member, err := members.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return damagedPayload(err)
		}
		file, listed := p.files[path.Clean("/"+member.Name)]
		if !listed {
			continue
		}
		delete(p.files, file.Path)
		names := []File{file}
		// In cpio, the content comes with the last of an inode's hard links.
		if file.Mode.IsRegular() && member.Links > 1 {
			linked[member.Inode] = append(linked[member.Inode], file)
			names = linked[member.Inode]
			if len(names) < member.Links && member.Size == 0 {
				continue
			}
			delete(linked, member.Inode)
		}
		content := &io.LimitedReader{R: members, N: file.Size}
		if err := visit(names, content); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, content); err != nil || content.N > 0 || file.Mode.IsRegular() && member.Size != file.Size {
			return damagedPayload(cmp.Or(err, errors.New("a file is not of its listed size")))
		}
	}
	if len(p.files)+len(linked) > 0 {
		return damagedPayload(errors.New("it lacks files that the header lists"))
	}
	const maxPadding = 1 << 20
	if _, err := io.Copy(io.Discard, io.LimitReader(plain, maxPadding)); err != nil {
		return damagedPayload(err)
	}
	_, err = io.Copy(io.Discard, p.r)
	return err
}

func damagedPayload(err error) error {
	return altered("its payload is not a whole cpio archive, either plain or compressed with gzip, xz, zstd or bzip2 (%v)", err)
}
