package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/loader/archive"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
)

const (
	maxArchive  = 32 << 20
	maxUnpacked = 100 << 20
	maxNesting  = 16

	// anyChart matches the directory of the chart or a subchart. Helm ignores subcharts that start with _ or a dot.
	anyChart = `^(?:charts/[^/_.][^/]*/)*`
)

var (
	chartDir       = regexp.MustCompile(anyChart)
	packedSubchart = regexp.MustCompile(anyChart + `charts/[^/_.][^/]*\.tgz$`)
)

// files holds a chart's content by path, relative to the directory of its Chart.yaml.
type files map[string][]byte

func (f files) names() []string { return slices.Sorted(maps.Keys(f)) }

func unpack(packed []byte) (files, error) {
	members, err := archive.LoadArchiveFiles(bytes.NewReader(packed))
	if err != nil {
		return nil, failure.Input.Errorf("not a chart archive as `helm package` writes it: %w", err)
	}
	content := files{}
	for _, member := range members {
		content[member.Name] = member.Data
	}
	return content, nil
}

// flatten unpacks subchart archives into directories, so that one size limit covers them all.
func (f files) flatten() (files, error) {
	flat, size := files{}, 0
	var add func(prefix string, content files) error
	add = func(prefix string, content files) error {
		for _, data := range content {
			size += len(data)
		}
		if size > maxUnpacked {
			return failure.Input.Errorf("the chart and its subcharts unpack to over %s; leave files out with .helmignore", bytesize.Size(maxUnpacked))
		}
		for _, name := range content.names() {
			if strings.Count(chartDir.FindString(prefix+name), "/") > 2*maxNesting {
				return failure.Input.Errorf("subcharts are nested over %d deep; flatten them", maxNesting)
			}
			if !packedSubchart.MatchString(name) {
				flat[prefix+name] = content[name]
				continue
			}
			inner, err := unpack(content[name])
			if err != nil {
				return fmt.Errorf("%s%s: %w", prefix, name, err)
			}
			// The suffix avoids a clash with an unpacked subchart of the same name.
			if err := add(prefix+strings.TrimSuffix(name, ".tgz")+"_tgz/", inner); err != nil {
				return err
			}
		}
		return nil
	}
	err := add("", f)
	return flat, err
}

// tar returns a reproducible archive of the files, with top before each name.
func (f files) tar(top string) ([]byte, error) {
	var plain bytes.Buffer
	w := tar.NewWriter(&plain)
	for _, name := range f.names() {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: top + name, Mode: 0o644, Size: int64(len(f[name])), ModTime: time.Unix(0, 0), Format: tar.FormatGNU}
		if err := w.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f[name]); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return plain.Bytes(), err
}

func readTar(plain []byte) (files, error) {
	content := files{}
	for r := tar.NewReader(bytes.NewReader(plain)); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return content, nil
		} else if err != nil {
			return nil, err
		}
		if content[header.Name], err = io.ReadAll(r); err != nil {
			return nil, err
		}
	}
}

func compress(plain []byte) ([]byte, error) {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // fails only for an unknown level
	_, err := w.Write(plain)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}
