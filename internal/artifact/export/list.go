package export

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const (
	maxParts = 5000
	maxList  = 2 << 20

	listMagic   = "# bundler parts"
	listHeading = listMagic + ", version %d: %d bytes, %d in each\n"
	listEnd     = "# end of list "
)

// partName matches STEM.NUMBER.CHECKSUM, where CHECKSUM is the start of the part's SHA-256.
var partName = regexp.MustCompile(`^([^/\\]+)\.\d{3,4}\.([0-9a-f]{12})$`)

// partList is the small file that lists the parts of a split export, in a form that `sha256sum --check` accepts.
type partList struct {
	size, partSize int64
	parts          []part
}

type part struct {
	name string
	store.Blob
}

func (l *partList) count() int64 { return (l.size-1)/l.partSize + 1 }

// add appends the next part and returns its name. Numbers are padded so that the names sort in order.
func (l *partList) add(stem string, digest store.Digest) string {
	i := int64(len(l.parts))
	name := fmt.Sprintf("%s.%0*d.%s", stem, max(3, len(strconv.FormatInt(l.count(), 10))), i+1, digest.Short())
	l.parts = append(l.parts, part{name, store.Blob{Digest: digest, Size: min(l.partSize, l.size-i*l.partSize)}})
	return name
}

func (l *partList) names() []string {
	var names []string
	for _, p := range l.parts {
		names = append(names, p.name)
	}
	return names
}

func (l *partList) encode() []byte {
	text := fmt.Appendf(nil, listHeading, version, l.size, l.partSize)
	for _, p := range l.parts {
		text = fmt.Appendf(text, "%s  %s\n", p.Digest.Hex(), p.name)
	}
	return fmt.Appendf(text, "%s%s\n", listEnd, store.BlobOf(text).Digest.Short())
}

var errList = errors.New("this list of parts does not match its own checksum")

// decodeList tolerates CRLF and trailing newlines, which an editor or a text-mode transfer may add.
func decodeList(data []byte) (*partList, error) {
	text := strings.TrimRight(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n") + "\n"
	var l partList
	var found int
	_, err := fmt.Sscanf(text, listHeading, &found, &l.size, &l.partSize)
	if found > version {
		return nil, newerError(found, version)
	}
	lines := strings.Split(text, "\n")
	if err != nil || l.size < 1 || l.partSize < 1 || l.count() > maxParts || int64(len(lines)) != l.count()+3 {
		return nil, errList
	}
	for _, line := range lines[1 : len(lines)-2] {
		digits, name, _ := strings.Cut(line, "  ")
		digest, err := store.ParseDigest("sha256:" + digits)
		match := partName.FindStringSubmatch(name)
		if err != nil || match == nil {
			return nil, errList
		}
		l.add(match[1], digest)
	}
	if !bytes.Equal(l.encode(), []byte(text)) {
		return nil, errList
	}
	return &l, nil
}

func newerError(found, newest int) error {
	return failure.Input.Errorf("its format is version %d, and this bundler reads up to %d; use the bundler that wrote it, or copy it again if this is that one", found, newest)
}

// partsIn lists the files in dir that are named as parts of stem.
func partsIn(dir, stem string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		if match := partName.FindStringSubmatch(entry.Name()); match != nil && match[1] == stem && entry.Type().IsRegular() {
			names = append(names, entry.Name())
		}
	}
	return names, err
}
