package bootspec

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/pkg/store"
)

func TestVersion1OfTheCommandLineStillReads(t *testing.T) {
	t.Parallel()
	hash := strings.Repeat("ab", 32)
	line := "bundler.blocks=9 bundler.hash=" + hash
	root, err := ParseRoot("quiet " + line + " console=ttyS0\n")
	if want := (Root{Blocks: 9, Hash: store.Digest("sha256:" + hash)}); err != nil || root != want || strings.Join(root.KernelArgs(), " ") != line {
		t.Errorf("got %+v (%v), want %+v", root, err, want)
	}
	for _, bad := range []string{"", "bundler.blocks=9", "bundler.blocks=-1 bundler.hash=" + hash, line + "0"} {
		if _, err := ParseRoot(bad); err == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}

func TestVersion1OfThePersonalFileStillReads(t *testing.T) {
	t.Parallel()
	const text = `{"version":1,"node":"a1","token":"sécret"}`
	p, err := DecodePersonal([]byte(text))
	if err != nil || p.Node != "a1" || p.Token != "sécret" {
		t.Fatalf("got %+v, %v", p, err)
	}
	if data, err := p.Encode(); err != nil || len(data) != PersonalSize || strings.TrimSpace(string(data)) != text {
		t.Errorf("encoded as %d bytes, %q (%v)", len(data), strings.TrimSpace(string(data)), err)
	}
	if _, err := (Personal{Token: strings.Repeat("x", PersonalSize)}).Encode(); err == nil {
		t.Error("a token larger than the file was taken")
	}
	for _, bad := range []string{`{"version":2}`, `{"version":1,"token":hunter2}`} {
		if _, err := DecodePersonal([]byte(bad)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", bad, err)
		}
	}
}
