package export

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
)

// Receive reads an export's metadata from a pipe, and keeps it in memory. Only Import can read the layers that follow.
func Receive(name string, r io.Reader) (*Export, error) {
	buffered := bufio.NewReader(r)
	switch start, _ := buffered.Peek(len(noteFile)); {
	case len(start) == 0:
		return nil, failure.Input.Errorf("%s is empty", name)
	case string(start) == noteFile:
	case bytes.HasPrefix(start, []byte(listMagic)):
		return nil, failure.Input.Errorf("%s holds a list of parts; name that file, or send the parts themselves, in the order of their names", name)
	default:
		return nil, failure.Input.Errorf("%s does not begin as `bundler export` writes; if it is compressed, unpack it on the way", name)
	}
	s := newScanner(buffered)
	a := &archive{path: name, members: map[string]member{}, explain: copyAgain}
	var head []byte
	for s.note == nil || len(s.due) > len(s.note.Layers) {
		m, err := s.next()
		var data []byte
		if err == nil && s.note == nil {
			err = errors.New("it has no " + noteFile)
		}
		if err == nil && s.note.Patch != nil {
			return nil, errPatch(name)
		}
		if err == nil {
			data, err = s.content(m, maxHead-int64(len(head)))
		}
		if err != nil {
			return nil, damaged(name, copyAgain, err)
		}
		m.offset, head = int64(len(head)), append(head, data...)
		a.members[m.name] = m
	}
	a.content = section{io.NewSectionReader(bytes.NewReader(head), 0, int64(len(head)))}
	e, err := newExport(a, s.note)
	if err == nil {
		e.pipe = s
	}
	return e, err
}

// receive hands use each layer as it arrives, and then reads the pipe to its end.
func (e *Export) receive(ctx context.Context, layers []oci.Descriptor, use func(oci.Descriptor, io.Reader) error) error {
	wanted := map[string]oci.Descriptor{}
	for _, d := range layers {
		wanted[oci.BlobName(d.Digest)] = d
	}
	for {
		m, err := e.pipe.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return damaged(e.archive.path, copyAgain, err)
		}
		d, ok := wanted[m.name]
		if !ok {
			continue
		}
		switch err := use(d, oci.Verified(ctx, io.NopCloser(e.pipe), d.Blob(), e.archive.Name(m.name))); {
		case errors.Is(err, io.ErrUnexpectedEOF):
			return damaged(e.archive.path, copyAgain, errCut)
		case errors.Is(err, failure.Verification):
			return copyAgain(err)
		case err != nil:
			return err
		}
	}
}
