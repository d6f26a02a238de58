package upstream

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"strings"
	"time"
)

var packed = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// member is a file in a tar archive, or a directory if its name ends in a slash.
type member struct {
	name  string
	mode  int64
	size  int64
	write content
}

func directory(name string) member { return member{name, 0o755, 0, literal(nil)} }

func regular(name string, mode int64, data []byte) member {
	return member{name, mode, int64(len(data)), literal(data)}
}

func tarOf(members ...member) content {
	return func(w io.Writer) error {
		archive := tar.NewWriter(w)
		for _, m := range members {
			header := &tar.Header{Typeflag: tar.TypeReg, Name: m.name, Mode: m.mode, Size: m.size, ModTime: packed, Format: tar.FormatGNU}
			if strings.HasSuffix(m.name, "/") {
				header.Typeflag = tar.TypeDir
			}
			if err := archive.WriteHeader(header); err != nil {
				return err
			}
			if err := m.write(archive); err != nil {
				return err
			}
		}
		return archive.Close()
	}
}

func gzipped(plain content) content {
	return func(w io.Writer) error {
		compressor, err := gzip.NewWriterLevel(w, gzip.BestSpeed)
		if err != nil {
			return err
		}
		if err := plain(compressor); err != nil {
			return err
		}
		return compressor.Close()
	}
}
