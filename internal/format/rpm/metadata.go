package rpm

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/archive"
)

// maxPrimarySize bounds metadata both before and after decompression. The largest real files expand to about 1 GiB.
const maxPrimarySize = 4 << 30

// ReadPrimary calls visit for each binary package in primary metadata, and passes on visit's errors. r is the file as
// downloaded. Its checksum is verified only at the end, so trust no package until ReadPrimary returns nil.
func ReadPrimary(r io.Reader, file MetadataFile, visit func(Package) error) error {
	return readPrimary(r, file, maxPrimarySize, visit)
}

func readPrimary(r io.Reader, file MetadataFile, limit int64, visit func(Package) error) error {
	var stopped error
	err := readMetadata(r, file, limit, func(text io.Reader) error {
		return parsePrimary(text, func(pkg Package) bool {
			stopped = visit(pkg)
			return stopped == nil
		})
	})
	return cmp.Or(stopped, err)
}

// readMetadata passes the decompressed file to parse, and verifies its size and checksum.
func readMetadata(r io.Reader, file MetadataFile, limit int64, parse func(io.Reader) error) error {
	function, err := file.Checksum.function()
	if err != nil {
		return fmt.Errorf("%s: %w", file.Location, err)
	}
	stored := &storedFile{r: &cappedReader{r, limit, limit}, file: file, sum: function.New()}
	err = unpack(stored, file.Location, limit, parse)
	// Corruption usually shows first as a syntax error, but the checksum mismatch is the more useful message.
	if _, damage := io.Copy(io.Discard, stored); damage != nil {
		return fmt.Errorf("%s: %w", file.Location, damage)
	}
	if errors.Is(err, bufio.ErrTooLong) {
		err = fmt.Errorf("a tag or text is longer than the limit of %d MiB", maxXMLText>>20)
	}
	if err != nil {
		return failure.Input.Errorf("%s: %w", file.Location, err)
	}
	return nil
}

func unpack(stored io.Reader, name string, limit int64, parse func(io.Reader) error) error {
	unpacked, err := archive.Decompress(stored, name)
	if err != nil {
		return err
	}
	defer unpacked.Close()
	return parse(&cappedReader{unpacked, limit, limit})
}

// storedFile is a reader that returns an error instead of io.EOF if the size or checksum differs from file's.
type storedFile struct {
	r    io.Reader
	file MetadataFile
	sum  hash.Hash
	size int64
	end  error
}

func (s *storedFile) Read(p []byte) (int, error) {
	if s.end != nil {
		return 0, s.end
	}
	n, err := s.r.Read(p)
	_, _ = s.sum.Write(p[:n])
	s.size += int64(n)
	s.end = err
	switch ended := errors.Is(err, io.EOF); {
	case s.file.Size > 0 && s.size > s.file.Size:
		s.end = failure.Verification.Errorf("content is longer than the %d bytes that the repository lists", s.file.Size)
	case ended && s.size < s.file.Size:
		s.end = failure.Verification.Errorf("content ends after %d of the %d bytes that the repository lists", s.size, s.file.Size)
	case ended:
		if mismatch := s.file.Checksum.match(s.sum); mismatch != nil {
			s.end = mismatch
		}
	}
	return n, s.end
}

// cappedReader fails past its limit, where io.LimitReader would end quietly.
type cappedReader struct {
	r           io.Reader
	limit, left int64
}

func (c *cappedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.left -= int64(n)
	if c.left < 0 {
		return 0, failure.Input.Errorf("the metadata is larger than the limit of %d MiB", c.limit>>20)
	}
	return n, err
}

// IsPrimaryPath reports whether primary metadata would list a path. Other paths are only in filelists.xml.
func IsPrimaryPath(path string) bool {
	return strings.HasPrefix(path, "/etc/") || strings.Contains(path, "bin/") || path == "/usr/lib/sendmail"
}

// ReadFilelists reads filelists.xml and returns which of the wanted paths each package has, by its hex checksum.
func ReadFilelists(r io.Reader, file MetadataFile, wanted map[string]bool) (map[string][]string, error) {
	held := map[string][]string{}
	err := readMetadata(r, file, maxPrimarySize, func(text io.Reader) error {
		s := newXMLScanner(text)
		if !s.child(0) || string(s.name) != "filelists" {
			s.fail(errors.New("these are not file lists: they do not start with <filelists>"))
		}
		for s.child(1) {
			checksum := strings.ToLower(string(s.find("pkgid")))
			for s.child(2) {
				if string(s.name) != "file" {
					continue
				}
				if path := s.text(); wanted[string(path)] {
					held[checksum] = append(held[checksum], string(path))
				}
			}
		}
		return s.err
	})
	return held, err
}
