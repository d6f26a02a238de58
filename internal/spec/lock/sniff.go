package lock

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/base/textfile"
)

// sniffSize is room for many comments above the first key.
const sniffSize = 64 << 10

var (
	versionLine = regexp.MustCompile(`apiVersion["']?\s*:\s*["']?bundler/lock/`)
	headingLine = []byte(heading[:len("# Written by bundler. Commit it")])
)

// Is reports whether path is a lock file, even a damaged one, judging by its name or its first lines.
func Is(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	named := strings.EqualFold(filepath.Ext(path), ".lock")
	file, err := os.Open(path)
	if err != nil {
		return named
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, sniffSize))
	// A tar may hold a lock near its start.
	if bytes.HasPrefix(head[min(257, len(head)):], []byte("ustar")) {
		return false
	}
	head = textfile.Decode(head)
	return named || versionLine.Match(head) || bytes.Contains(head, headingLine)
}
