package secret

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/bundler/bundler/internal/base/textfile"
)

const (
	// maxWhole is the largest content that is read into memory at once. No drop-in can be larger.
	maxWhole = 16 << 20
	// Larger content is searched in pieces, which overlap by more than a key's size even in base64.
	pieceSize    = 1 << 20
	pieceOverlap = 4 * maxKey
	// sniffSize is enough to include a tar header's magic.
	sniffSize = 512
)

// programMarks are the magic numbers of executables, which are skipped because many embed keys for self-tests.
var programMarks = []string{"\x7fELF", "\xcf\xfa\xed\xfe"}

// file searches content of any size in bounded memory. name is its path, which decides whether it is parsed as YAML.
func (s search) file(name string, content io.Reader) error {
	buffered := bufio.NewReader(content)
	start, err := buffered.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	s.inFile = true
	switch {
	case slices.ContainsFunc(programMarks, func(mark string) bool { return bytes.HasPrefix(start, []byte(mark)) }):
		return nil
	case isPacked(start):
		s.unpack(name, content, buffered)
		return nil
	}
	content = textfile.Reader(buffered)
	head, err := io.ReadAll(io.LimitReader(content, maxWhole+1))
	if err != nil {
		return err
	}
	if len(head) <= maxWhole {
		s.whole(name, head)
		return nil
	}
	return s.pieces(io.MultiReader(bytes.NewReader(head), content))
}

// inner searches content that was found within other content.
func (s search) inner(name string, data []byte) {
	s.layers++
	switch {
	case s.layers > maxLayers:
	case isPacked(data):
		content := bytes.NewReader(data)
		s.unpack(name, content, bufio.NewReader(content))
	default:
		s.whole(name, textfile.Decode(data))
	}
}

func (s search) whole(name string, data []byte) {
	if isBinaryKey(data) {
		s.reportKey()
		return
	}
	data = stripUTF16(data)
	if s.inFile {
		s.line = 1
	}
	if s.scope > keysOnly && isText(data) && s.documents(name, data) {
		s.lines(string(data), true)
		// The documents have been searched for keys, but their comments have not.
		s.keys(comments(data))
		return
	}
	s.piece(data)
}

// stripUTF16 turns ASCII that was saved as UTF-16 without a byte-order mark into plain ASCII. Other data is unchanged.
func stripUTF16(data []byte) []byte {
	zeros := bytes.Count(data, []byte{0})
	if zeros == 0 || zeros > len(data)/2+1 {
		return data
	}
	narrow := bytes.ReplaceAll(data, []byte{0}, nil)
	if !utf8.Valid(narrow) {
		return data
	}
	return narrow
}

// comments blanks every line of YAML that is not a comment, which preserves the line numbers.
func comments(data []byte) []byte {
	var kept []byte
	for line := range bytes.Lines(data) {
		if !bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			line = []byte("\n")
		}
		kept = append(kept, line...)
	}
	return kept
}

func isText(data []byte) bool { return bytes.IndexByte(data, 0) < 0 }

// piece searches unstructured content, or one piece of it.
func (s search) piece(data []byte) {
	s.keys(data)
	s.encoded(data)
	if s.scope > keysOnly && isText(data) {
		s.lines(string(data), false)
	}
}

func (s search) pieces(content io.Reader) error {
	buffer, kept := make([]byte, pieceSize), 0
	s.line = 1
	for {
		n, err := io.ReadFull(content, buffer[kept:])
		s.piece(buffer[:kept+n])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
		// Start the next piece at a line boundary, if there is one nearby.
		next := pieceSize - pieceOverlap
		next += bytes.IndexByte(buffer[next:next+maxKey], '\n') + 1
		s = s.advance(buffer[:next])
		kept = copy(buffer, buffer[next:])
	}
}
