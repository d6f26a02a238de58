package store

import (
	"bytes"
	"io"
	"strings"
	"testing"
)

func TestAFollowerReadsAResumedBlobBeforeItIsCommitted(t *testing.T) {
	t.Parallel()
	s, want := open(t, t.TempDir()), BlobOf([]byte("one two three"))
	earlier := must(s.Resume(t.Context(), want.Digest, "", nil))
	must(earlier.Write([]byte("one ")))
	check(t, earlier.Close())

	follower := s.Follow(want.Digest)
	defer follower.Close()
	p := must(s.Resume(t.Context(), want.Digest, "", nil))
	defer p.Close()
	must(p.ReadFrom(strings.NewReader("two ")))
	if got := must(io.ReadAll(io.LimitReader(follower, 8))); string(got) != "one two " || follower.Verified() {
		t.Errorf("before the commit it read %q, and Verified is %t", got, follower.Verified())
	}
	rest := make(chan []byte)
	go func() { rest <- must(io.ReadAll(follower)) }()
	must(p.Write([]byte("three")))
	must(p.Commit(""))
	follower.End()
	if got := <-rest; string(got) != "three" || !follower.Verified() {
		t.Errorf("then it read %q, and Verified is %t", got, follower.Verified())
	}
}

func TestAFollowerFailsUnlessItsBytesAreCommitted(t *testing.T) {
	t.Parallel()
	content := []byte("right")
	for name, write := range map[string]func(*Partial){
		"abandoned": func(p *Partial) { must(p.Write(content)) },
		"wrong": func(p *Partial) {
			must(p.Write([]byte("wrong")))
			_, _ = p.Commit("")
		},
		"started over": func(p *Partial) {
			must(p.Write([]byte("wrong")))
			_ = p.Reset("")
			must(p.ReadFrom(bytes.NewReader(content)))
			must(p.Commit(""))
		},
	} {
		s, digest := open(t, t.TempDir()), BlobOf(content).Digest
		follower := s.Follow(digest)
		p := must(s.Resume(t.Context(), digest, "", nil))
		write(p)
		check(t, p.Close())
		if _, err := io.ReadAll(follower); err == nil || follower.Verified() {
			t.Errorf("%s: reading gave %v, and Verified is %t", name, err, follower.Verified())
		}
		check(t, follower.Close())
	}
}
