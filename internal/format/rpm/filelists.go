package rpm

import (
	"errors"
	"io"
	"strings"
)

// IsPrimaryPath reports whether primary metadata lists a path. Others are only in the file lists.
func IsPrimaryPath(path string) bool {
	return strings.HasPrefix(path, "/etc/") || strings.Contains(path, "bin/") || path == "/usr/lib/sendmail"
}

// ReadFilelists streams a repository's file lists, and returns those of the
// wanted paths that each package holds, by the hex digits of its checksum.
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
