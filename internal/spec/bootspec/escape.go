package bootspec

import (
	"fmt"
	"strings"
)

// Escape is `systemd-escape --path`. It names a writable folder on the data partition, and its mount unit.
func Escape(dir string) string {
	var name strings.Builder
	for i, c := range []byte(strings.Trim(dir, "/")) {
		switch {
		case c == '/':
			name.WriteByte('-')
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == ':', c == '.' && i > 0:
			name.WriteByte(c)
		default:
			fmt.Fprintf(&name, `\x%02x`, c)
		}
	}
	return name.String()
}
