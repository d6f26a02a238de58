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
	// maxWhole is the size up to which content is held in memory. It is also the limit of a drop-in.
	maxWhole = 16 << 20
	// Larger content is searched in pieces, which overlap by more than a key's size even in base64.
	pieceSize    = 1 << 20
	pieceOverlap = 4 * maxKey
	// sniffSize reaches the mark of a tar.
	sniffSize = 512
)

// programMarks start executables. Many have keys for their self-tests compiled in, so none is searched.
var programMarks = []string{"\x7fELF", "\xcf\xfa\xed\xfe"}

// file searches content of any size, with bounded memory. name is its path, which says how it is read.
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

// whole searches content that is all at hand.
func (s search) whole(name string, data []byte) {
	if isBinaryKey(data) {
		s.reportKey()
		return
	}
	data = narrowed(data)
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

// narrowed returns text in UTF-16 that has no byte order mark as ASCII, and anything else as it is.
func narrowed(data []byte) []byte {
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

// comments returns the lines of YAML that are comments, with all others left empty.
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

// piece searches content that has no structure, or a part of it.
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
		// The next piece starts with a whole line, if one starts near enough.
		next := pieceSize - pieceOverlap
		next += bytes.IndexByte(buffer[next:next+maxKey], '\n') + 1
		s = s.advance(buffer[:next])
		kept = copy(buffer, buffer[next:])
	}
}
