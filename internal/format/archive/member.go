package archive

import (
	"archive/tar"
	"archive/zip"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// Member calls use with the content of one file in a tar or zip archive.
func Member(r *io.SectionReader, name, member string, use func(io.Reader) error) error {
	member = path.Clean(member)
	var others []string
	found := false
	visit := func(name string, content io.Reader) error {
		if name != member {
			others = append(others, name)
			return nil
		}
		if found {
			return fmt.Errorf("member %.200q appears twice", member)
		}
		found = true
		return use(content)
	}

	var err error
	if strings.EqualFold(path.Ext(name), ".zip") {
		err = walkZip(r, visit)
	} else {
		err = WalkFile(r, name, Programs, func(header *tar.Header, content io.Reader) error {
			switch {
			case header.Linkname != "" && header.Name == member:
				return fmt.Errorf("member %.200q is a link to %.200q; name that file", member, header.Linkname)
			case header.Typeflag == tar.TypeReg, header.Typeflag == tar.TypeGNUSparse:
				return visit(header.Name, content)
			}
			return nil
		})
	}
	if err != nil || found {
		return err
	}
	return fmt.Errorf("no file %q in it; %s", member, suggest(member, others))
}

func walkZip(r *io.SectionReader, visit func(name string, content io.Reader) error) error {
	files, err := zip.NewReader(r, r.Size())
	if err != nil {
		return err
	}
	if len(files.File) > Programs.Members {
		return fmt.Errorf("more members than the limit of %d", Programs.Members)
	}
	for _, file := range files.File {
		if !file.Mode().IsRegular() {
			continue
		}
		if file.UncompressedSize64 > uint64(Programs.Bytes) {
			return fmt.Errorf("unpacks to more than the limit of %s", bytesize.Size(Programs.Bytes))
		}
		content, err := file.Open()
		if err != nil {
			return err
		}
		err = visit(path.Clean(file.Name), content)
		_ = content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func suggest(member string, names []string) string {
	for _, name := range names {
		if path.Base(name) == path.Base(member) {
			return fmt.Sprintf("did you mean %q?", name)
		}
	}
	return "its first files are " + strings.Join(names[:min(len(names), 5)], ", ")
}
