package rpm

import (
	"encoding/xml"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"unicode"

	"github.com/bundler/bundler/internal/base/failure"
)

// MaxRepomdSize bounds repomd.xml. Real ones hold a few kilobytes.
const MaxRepomdSize = 4 << 20

// Repomd is the index of a repository's metadata, repodata/repomd.xml.
type Repomd struct {
	Primary MetadataFile
	// Filelists is zero if the repository has none.
	Filelists MetadataFile
	// PrimaryBase and FilelistsBase are each file's xml:base, as for a Package.
	PrimaryBase, FilelistsBase string
}

// MetadataFile is a file that repomd.xml lists. Size and Checksum are those of the compressed file.
type MetadataFile struct {
	// Location is a clean, unescaped path below the repository's base URL.
	Location string
	// Size is zero if the index does not give it.
	Size     int64
	Checksum Checksum
}

// ParseRepomd reads repomd.xml. Check its signature first.
func ParseRepomd(data []byte) (Repomd, error) {
	if len(data) > MaxRepomdSize {
		return Repomd{}, failure.Input.Errorf("repomd.xml is larger than the limit of %d MiB", MaxRepomdSize>>20)
	}
	var index struct {
		XMLName xml.Name `xml:"repomd"`
		Data    []struct {
			Type     string `xml:"type,attr"`
			Size     int64  `xml:"size"`
			Location struct {
				Href string `xml:"href,attr"`
				Base string `xml:"http://www.w3.org/XML/1998/namespace base,attr"`
			} `xml:"location"`
			Checksum struct {
				Type string `xml:"type,attr"`
				Hex  string `xml:",chardata"`
			} `xml:"checksum"`
		} `xml:"data"`
	}
	if err := xml.Unmarshal(data, &index); err != nil {
		return Repomd{}, failure.Input.Errorf("repomd.xml is not a repository index (%w); check that the URL is the directory that holds repodata", err)
	}
	var repomd Repomd
	wanted := map[string]*MetadataFile{"primary": &repomd.Primary, "filelists": &repomd.Filelists}
	bases := map[string]*string{"primary": &repomd.PrimaryBase, "filelists": &repomd.FilelistsBase}
	for _, entry := range index.Data {
		slot := wanted[entry.Type]
		if slot == nil || slot.Location != "" {
			continue
		}
		file := MetadataFile{Size: entry.Size}
		var err error
		if file.Location, err = cleanLocation(entry.Location.Href); err == nil {
			file.Checksum, err = parseChecksum(entry.Checksum.Type, entry.Checksum.Hex)
		}
		if err == nil && file.Size < 0 {
			err = fmt.Errorf("size %d is negative", file.Size)
		}
		if err != nil {
			return Repomd{}, failure.Input.Errorf("repomd.xml: %s metadata: %w", entry.Type, err)
		}
		*slot, *bases[entry.Type] = file, entry.Location.Base
	}
	if repomd.Primary.Location == "" {
		return Repomd{}, failure.Input.Errorf("repomd.xml lists no primary metadata; make the repository again with createrepo_c")
	}
	return repomd, nil
}

var unescapeSeparators = strings.NewReplacer("%2e", ".", "%2E", ".", "%2f", "/", "%2F", "/", "%5c", `\`, "%5C", `\`)

// cleanLocation accepts only a path inside the repository, even once a server unescapes it.
func cleanLocation(href string) (string, error) {
	for _, spelling := range []string{href, unescapeSeparators.Replace(href)} {
		clean := path.Clean(spelling)
		first, _, _ := strings.Cut(clean, "/")
		if !fs.ValidPath(clean) || clean == "." || strings.HasSuffix(first, ":") ||
			strings.ContainsAny(clean, `\?#`) || strings.ContainsFunc(clean, unicode.IsControl) {
			return "", fmt.Errorf("location %.200q is not a file inside the repository; use a mirror that holds its own files", href)
		}
	}
	return path.Clean(href), nil
}
