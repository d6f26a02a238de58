package luks

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

var errPower = errors.New("the power is gone")

// drive loses power at a chosen write, and leaves garbage where that write was going.
type drive struct {
	data       []byte
	writesLeft int
	unsynced   bool
}

func newDrive() *drive { return &drive{data: make([]byte, 2<<20), writesLeft: -1} }

func (d *drive) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(d.data).ReadAt(p, offset)
}

func (d *drive) WriteAt(p []byte, offset int64) (int, error) {
	if d.unsynced {
		return 0, errors.New("a write may overtake the one before")
	}
	if d.writesLeft == 0 {
		return copy(d.data[offset:], bytes.Repeat([]byte{0xa5}, len(p))), errPower
	}
	d.writesLeft, d.unsynced = d.writesLeft-1, true
	return copy(d.data[offset:], p), nil
}

func (d *drive) Sync() error {
	d.unsynced = false
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// replace makes passphrase the header's only one.
func replace(t testing.TB, h *Header, key []byte, passphrase string) {
	t.Helper()
	for _, old := range h.Tokens("test") {
		h.RemoveToken(old)
	}
	slot := ocitest.Must(h.AddSlot(key, ocitest.Must(ForSecret([]byte(passphrase)))))
	must(t, h.AddToken("test", []string{slot}, passphrase))
}

func formatted(t testing.TB) (*drive, []byte) {
	t.Helper()
	h, key, err := New("label", 512)
	must(t, err)
	replace(t, h, key, "old")
	d := newDrive()
	must(t, h.Commit(d))
	return d, key
}

func TestAChangeOfKeysSurvivesAPowerCutAtEachWrite(t *testing.T) {
	t.Parallel()
	start, key := formatted(t)
	for name, damaged := range map[string]int{"both intact": 1 << 20, "first copy damaged": 5000, "second copy damaged": copySize + 5000} {
		var opened []string
		for writes, cut := 0, true; cut; writes++ {
			d := &drive{data: slices.Clone(start.data), writesLeft: writes}
			d.data[damaged]++
			h := ocitest.Must(Read(d))
			replace(t, h, key, "new")
			err := h.Commit(d)
			if cut = errors.Is(err, errPower); !cut {
				must(t, err)
			}
			h, err = Read(d)
			must(t, err)
			passphrase := strings.Trim(string(h.Tokens("test")[0].Data), `"`)
			if got, err := h.Unlock(d, []byte(passphrase), h.Slots()); err != nil || !bytes.Equal(got, key) {
				t.Fatalf("%s, after %d writes: the %s passphrase gives %v", name, writes, passphrase, err)
			}
			opened = append(opened, passphrase)
			d.writesLeft = -1
			if must(t, h.Commit(d)); ocitest.Must(Read(d)).current != [2]bool{true, true} {
				t.Errorf("%s, after %d writes: the copies were not repaired", name, writes)
			}
		}
		if !slices.Equal(slices.Compact(opened), []string{"old", "new"}) {
			t.Errorf("%s: the passphrases were %q", name, opened)
		}
	}
}

func TestARemovedSlotOpensNothingEvenWithTheOldHeader(t *testing.T) {
	t.Parallel()
	d, key := formatted(t)
	old, h := ocitest.Must(Read(d)), ocitest.Must(Read(d))
	replace(t, h, key, "new")
	must(t, h.Commit(d))
	if _, err := old.Unlock(d, []byte("old"), old.Slots()); !errors.Is(err, ErrWrongKey) {
		t.Error(err)
	}
}

func TestAnIntactHeaderIsNotWrittenAgain(t *testing.T) {
	t.Parallel()
	d, _ := formatted(t)
	d.writesLeft = 0
	must(t, ocitest.Must(Read(d)).Commit(d))
}

// withJSON returns a drive whose header has text as its JSON, under a right checksum.
func withJSON(text []byte) *drive {
	d := newDrive()
	copy(d.data, (&Header{}).encodeCopy(0, 1, text))
	return d
}

func TestAnotherLayoutIsRefusedAndIsNotTakenForAMissingHeader(t *testing.T) {
	t.Parallel()
	d, _ := formatted(t)
	text := string(encode(ocitest.Must(Read(d)).meta))
	ocitest.Must(Read(withJSON([]byte(text))))
	for _, edit := range [][2]string{
		{`"0","encryption":"aes-xts-plain64"`, `"0","encryption":"cipher_null-ecb"`},
		{`"offset":"16777216"`, `"offset":"0"`},
		{`"config":{`, `"config":{"requirements":{"mandatory":["online-reencrypt-v2"]},`},
		{`"digests"`, `"others"`},
		{`{`, `[`},
	} {
		if _, err := Read(withJSON([]byte(strings.Replace(text, edit[0], edit[1], 1)))); err == nil || errors.Is(err, ErrNoHeader) {
			t.Errorf("with %s: %v", edit[1], err)
		}
	}
	if _, err := Read(newDrive()); !errors.Is(err, ErrNoHeader) {
		t.Errorf("a blank drive: %v", err)
	}
	if _, err := Read(io.NewSectionReader(newDrive(), 0, copySize)); err == nil || errors.Is(err, ErrNoHeader) {
		t.Errorf("a drive whose second copy cannot be read: %v", err)
	}
}

func FuzzHeader(f *testing.F) {
	d, _ := formatted(f)
	f.Add([]byte(encode(ocitest.Must(Read(d)).meta)))
	f.Fuzz(func(t *testing.T, text []byte) {
		d := withJSON(text)
		h, err := Read(d)
		if err != nil {
			return
		}
		for _, token := range h.Tokens("test") {
			h.RemoveToken(token)
		}
		for _, old := range h.removed {
			if old.Offset < 2*copySize || old.Offset+old.Size > DataOffset {
				t.Errorf("removing a slot would wipe %+v", old)
			}
		}
	})
}
