package archive

import (
	"bufio"
	"io"
	"strings"
)

// Suffix names the compression of content that begins with start, or is "" for none. Ten bytes are enough.
func Suffix(start []byte) string {
	switch text := string(start); {
	case strings.HasPrefix(text, "\x1f\x8b"):
		return ".gz"
	case strings.HasPrefix(text, "\x28\xb5\x2f\xfd"), len(text) > 3 && text[0]&0xf0 == 0x50 && text[1:4] == "\x2a\x4d\x18":
		return ".zst"
	case strings.HasPrefix(text, "\xfd7zXZ\x00"):
		return ".xz"
	case strings.HasPrefix(text, "BZh") && strings.Contains(text, "1AY&SY"):
		return ".bz2"
	}
	return ""
}

// Sniff is Decompress for content that has no name to go by.
func Sniff(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	start, err := buffered.Peek(10)
	if err != nil && err != io.EOF {
		return nil, err
	}
	return Decompress(buffered, Suffix(start))
}
