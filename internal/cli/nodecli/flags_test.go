package nodecli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/node/generation"
)

func peersIn(t *testing.T, text string) ([]generation.Status, error) {
	name := filepath.Join(t.TempDir(), "peers.json")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return readStatuses(name)
}

func TestPeersAreReadAsAnyShellSavesThem(t *testing.T) {
	t.Parallel()
	const two = "{}\r\n{}\r\n"
	utf16 := ocitest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two))
	for _, text := range []string{two, "\ufeff" + two, utf16} {
		if peers, err := peersIn(t, text); err != nil || len(peers) != 2 {
			t.Errorf("%q: %d peers, %v", text, len(peers), err)
		}
	}
}

func TestPeersAreBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes and reads 64 MiB")
	}
	t.Parallel()
	if _, err := peersIn(t, strings.Repeat("{}", maxPeers)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := peersIn(t, strings.Repeat("{}", maxPeers+1)); err == nil || !strings.Contains(err.Error(), "limit of 10000") {
		t.Errorf("past the limit: %v", err)
	}
	if _, err := peersIn(t, "{}"+strings.Repeat(" ", maxStatuses)); err == nil || !strings.Contains(err.Error(), "limit of 64") {
		t.Errorf("past the limit of size: %v", err)
	}
}
