package profile

import (
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

var archPlaceholder = regexp.MustCompile(`(?i)\{\{\s*\.?(arch|machine)\s*\}\}`)

// Download returns the file's URL and member for one architecture. In both,
// {{arch}} stands for amd64 or arm64, and {{machine}} for x86_64 or aarch64.
func (f File) Download(arch rke2.Arch) (address, member string) {
	return expandArch(f.URL, arch), expandArch(f.Member, arch)
}

func expandArch(text string, arch rke2.Arch) string {
	return archPlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
		if strings.Contains(strings.ToLower(placeholder), "machine") {
			return arch.RPM()
		}
		return string(arch)
	})
}
