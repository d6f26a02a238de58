package secret

import (
	"bytes"
	"encoding/base64"
)

const (
	// minEncoded is the length of the shortest base64 run that is decoded. The smallest key has 64 characters.
	minEncoded = 40
	// minWrapped is the shortest line of base64 that may continue on the next. Programs wrap at 60, 64 or 76.
	minWrapped = 60
)

var isBase64 = func() (table [256]bool) {
	for _, b := range []byte("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/") {
		table[b] = true
	}
	return table
}()

// encoded decodes and searches each long run of base64 in data.
func (s search) encoded(data []byte) {
	counted := 0
	for start := 0; start+minEncoded <= len(data); {
		// Scanning back from the end of the window skips most bytes of ordinary text.
		last := start + minEncoded - 1
		for last >= start && isBase64[data[last]] {
			last--
		}
		if last >= start {
			start = last + 1
			continue
		}
		// The n of an escaped newline is not part of the run.
		if start > 0 && data[start-1] == '\\' {
			start++
		}
		run, length := wrappedRun(data[start:])
		// A stray last character causes an error, but everything before it is still decoded.
		decoded, _ := base64.RawStdEncoding.AppendDecode(nil, run)
		s, counted = s.advance(data[counted:start]), start
		inner := s
		inner.inFile, inner.encodedAt, inner.line = false, max(s.encodedAt, s.line), 0
		inner.inner("", decoded)
		start += length + 1
	}
}

// wrappedRun returns the base64 at the start of data without its line breaks, and the number of bytes that it spans.
func wrappedRun(data []byte) (run []byte, length int) {
	for start := 0; ; {
		end := start
		for end < len(data) && isBase64[data[end]] {
			end++
		}
		if end == start {
			return run, length
		}
		run, length = append(run, data[start:end]...), end
		if end-start < minWrapped || (end-start)%4 != 0 {
			return run, length
		}
		start = len(data) - len(bytes.TrimLeft(data[end:], " \t\r\n"))
	}
}
