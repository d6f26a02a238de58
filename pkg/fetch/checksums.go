package fetch

import (
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/pkg/store"
)

const maxChecksumsSize = 16 << 20

// Checksums holds digests by whole file name.
type Checksums map[string]store.Digest

var checksumLine = regexp.MustCompile(`^([0-9a-fA-F]{64})[ \t]+\*?(?:\./)?(.+)$`)

// ParseChecksums reads the output of sha256sum, of up to 16 MiB. It allows CRLF, a byte order mark, blank lines, #
// comments, upper-case digits, and "*" or "./" before a name.
func ParseChecksums(data []byte) (Checksums, error) {
	if len(data) > maxChecksumsSize {
		return nil, failure.Input.Errorf("a checksum file may have %s at most", bytesize.Size(maxChecksumsSize))
	}
	data = textfile.Decode(data)
	if looksLikeHTML(data) {
		return nil, failure.Verification.Errorf("the checksum file looks like an HTML page, such as a proxy's login or error page; check the URL, mirror and proxy")
	}
	sums, number := Checksums{}, 0
	for line := range strings.Lines(string(data)) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		m := checksumLine.FindStringSubmatch(line)
		if m == nil {
			return nil, failure.Verification.Errorf("line %d of the checksum file is not 64 hex digits and a file name, as sha256sum writes them", number)
		}
		name, digest := m[2], store.Digest("sha256:"+strings.ToLower(m[1]))
		if earlier, ok := sums[name]; ok && earlier != digest {
			return nil, failure.Verification.Errorf("line %d of the checksum file gives %.200q a second, different checksum", number, name)
		}
		sums[name] = digest
	}
	if len(sums) == 0 {
		return nil, failure.Verification.Errorf("the checksum file holds no checksums")
	}
	return sums, nil
}
