package rpmrepo

import (
	"bytes"
	"compress/gzip"
	_ "embed" // for the templates
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/bundler/bundler/internal/rpm"
	"github.com/bundler/bundler/pkg/store"
)

//go:embed repodata.tmpl
var repodataText string

var flagsByOp = map[rpm.Op]string{
	rpm.Equal: "EQ", rpm.Less: "LT", rpm.Less | rpm.Equal: "LE", rpm.Greater: "GT", rpm.Greater | rpm.Equal: "GE",
}

var repodata = template.Must(template.New("").Funcs(template.FuncMap{
	"xml":   template.HTMLEscapeString,
	"flags": func(op rpm.Op) string { return flagsByOp[op] },
	"made":  made.Unix,
	// As with createrepo_c, other paths are only in the file lists.
	"isPrimary": func(path string) bool {
		return strings.HasPrefix(path, "/etc/") || strings.Contains(path, "bin/") || path == "/usr/lib/sendmail"
	},
}).Parse(repodataText))

type metadataFile struct {
	Type, Location   string
	Stored, Unpacked store.Blob
}

// Repository returns every file of a repository by its relative path: each
// package as name-version-release.arch.rpm, and repodata. With a nil key
// there is no repodata/repomd.xml.asc.
func Repository(packages [][]byte, key *Key) (map[string][]byte, error) {
	files := map[string][]byte{}
	described := map[string]rpm.Package{}
	for i, data := range packages {
		pkg, err := rpm.ReadHeader(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("package %d: %w", i+1, err)
		}
		blob := store.BlobOf(data)
		pkg.Location = fmt.Sprintf("%s-%s-%s.%s.rpm", pkg.Name, pkg.EVR.Version, pkg.EVR.Release, pkg.Arch)
		pkg.Size, pkg.Checksum = blob.Size, rpm.Checksum{Algorithm: "sha256", Hex: blob.Digest.Hex()}
		if files[pkg.Location] != nil {
			return nil, fmt.Errorf("two packages would both be %s", pkg.Location)
		}
		files[pkg.Location], described[pkg.Location] = data, pkg
	}
	sorted := slices.SortedFunc(maps.Values(described), func(a, b rpm.Package) int { return strings.Compare(a.Location, b.Location) })

	var index []metadataFile
	for _, kind := range []string{"primary", "filelists", "other"} {
		var text, packed bytes.Buffer
		if err := repodata.ExecuteTemplate(&text, kind, sorted); err != nil {
			return nil, err
		}
		w := gzip.NewWriter(&packed)
		if _, err := w.Write(text.Bytes()); err != nil {
			return nil, err
		}
		if err := w.Close(); err != nil {
			return nil, err
		}
		file := metadataFile{Type: kind, Stored: store.BlobOf(packed.Bytes()), Unpacked: store.BlobOf(text.Bytes())}
		file.Location = "repodata/" + file.Stored.Digest.Hex() + "-" + kind + ".xml.gz"
		files[file.Location], index = packed.Bytes(), append(index, file)
	}

	var repomd bytes.Buffer
	if err := repodata.ExecuteTemplate(&repomd, "repomd", index); err != nil {
		return nil, err
	}
	files["repodata/repomd.xml"] = repomd.Bytes()
	if key != nil {
		signature, err := key.Sign(repomd.Bytes())
		if err != nil {
			return nil, err
		}
		files["repodata/repomd.xml.asc"] = signature
	}
	return files, nil
}
