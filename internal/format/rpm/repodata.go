package rpm

import (
	"bytes"
	_ "embed" // for the templates
	"slices"
	"text/template"

	"github.com/bundler/bundler/pkg/store"
)

// RepomdPath is where a repository keeps its index.
const RepomdPath = "repodata/repomd.xml"

//go:embed repodata.tmpl
var repodataText string

var flagsByOp = map[Op]string{Equal: "EQ", Less: "LT", Less | Equal: "LE", Greater: "GT", Greater | Equal: "GE"}

// Stored returns p with the location, size and checksum that a repository would list for the file blob.
func (p Package) Stored(blob store.Blob) Package {
	p.Location = p.Name + "-" + p.EVR.Version + "-" + p.EVR.Release + "." + p.Arch + ".rpm"
	p.Size, p.Checksum = blob.Size, Checksum{Algorithm: "sha256", Hex: blob.Digest.Hex()}
	return p
}

// Repodata is FullRepodata for a bundle. It lists no weak dependencies, since the choices that they affect are made.
func Repodata(packages []Package) (map[string][]byte, error) {
	packages = slices.Clone(packages)
	for i := range packages {
		packages[i].Weak = Weak{}
	}
	return FullRepodata(packages)
}

// FullRepodata generates repository metadata, by relative path, for packages that came from Stored. It has no
// timestamps and is not compressed, so it is reproducible.
func FullRepodata(packages []Package) (map[string][]byte, error) {
	templates, err := template.New("").Funcs(template.FuncMap{
		"xml":       template.HTMLEscapeString,
		"flags":     func(op Op) string { return flagsByOp[op] },
		"isPrimary": IsPrimaryPath,
	}).Parse(repodataText)
	if err != nil {
		return nil, err
	}
	files, index := map[string][]byte{}, map[string]MetadataFile{}
	for _, kind := range []string{"primary", "filelists"} {
		var text bytes.Buffer
		if err := templates.ExecuteTemplate(&text, kind, packages); err != nil {
			return nil, err
		}
		blob := store.BlobOf(text.Bytes())
		index[kind] = MetadataFile{Location: "repodata/" + kind + ".xml", Size: blob.Size, Checksum: Checksum{Hex: blob.Digest.Hex()}}
		files[index[kind].Location] = text.Bytes()
	}
	var repomd bytes.Buffer
	err = templates.ExecuteTemplate(&repomd, "repomd", index)
	files[RepomdPath] = repomd.Bytes()
	return files, err
}
