package secret

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"io"
	"regexp"

	"github.com/bundler/bundler/internal/format/archive"
)

// maxUnpacked limits how many decompressed bytes are searched in one place.
const maxUnpacked = 256 << 20

// samplePath matches a package's tests, examples and documentation.
var samplePath = regexp.MustCompile(`(?i)(^|/)(ci|tests?|testdata|examples?|samples?|docs?)/|\.md$`)

func isZip(start []byte) bool { return bytes.HasPrefix(start, []byte("PK\x03\x04")) }

func isTar(start []byte) bool { return len(start) >= 262 && string(start[257:262]) == "ustar" }

func isPacked(start []byte) bool {
	return isZip(start) || isTar(start) || archive.Suffix(start[:min(len(start), 10)]) != ""
}

// unpack searches an archive or a compressed file. buffered reads original from its start. Errors are ignored, because
// the file goes into the bundle unopened and need not be valid.
func (s search) unpack(name string, original io.Reader, buffered *bufio.Reader) {
	if s.inArchive {
		return
	}
	s.inArchive = true
	start, _ := buffered.Peek(sniffSize)
	if isZip(start) {
		s.zipMembers(original)
		return
	}
	plain, err := archive.Sniff(buffered)
	if err != nil {
		return
	}
	defer plain.Close()
	content := bufio.NewReader(metered{plain, s.result})
	start, _ = content.Peek(sniffSize)
	if !isTar(start) {
		_ = s.file(name, content)
		return
	}
	members := tar.NewReader(content)
	for header, err := members.Next(); err == nil; header, err = members.Next() {
		// A sparse member can claim any size, however small the archive is.
		if header.Typeflag == tar.TypeReg && header.PAXRecords["GNU.sparse.major"]+header.PAXRecords["GNU.sparse.size"] == "" {
			s.member(header.Name, members)
		}
	}
}

func (s search) zipMembers(original io.Reader) {
	sized, ok := original.(interface {
		io.ReaderAt
		Size() int64
	})
	if !ok {
		return
	}
	files, err := zip.NewReader(sized, sized.Size())
	if err != nil {
		return
	}
	for _, file := range files.File {
		if content, err := file.Open(); err == nil {
			s.member(file.Name, metered{content, s.result})
			_ = content.Close()
		}
	}
}

// member searches one file of a package, which may be the user's own or a published one.
func (s search) member(name string, content io.Reader) {
	if !samplePath.MatchString(name) {
		_ = s.under(name).within(withSamples).file(name, content)
	}
}

// metered is a reader that returns EOF once its place has used up maxUnpacked.
type metered struct {
	content io.Reader
	place   *result
}

func (m metered) Read(p []byte) (int, error) {
	if m.place.unpacked >= maxUnpacked {
		return 0, io.EOF
	}
	n, err := m.content.Read(p)
	m.place.unpacked += int64(n)
	return n, err
}
