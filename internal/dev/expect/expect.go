// Package expect holds checks that tests in any area share. It imports nothing of this module, so it links quickly.
package expect

import (
	"errors"
	"strings"
	"testing"
)

// Error fails the test unless err matches kind and holds each of texts.
func Error(t testing.TB, err, kind error, texts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got %v, want an error that matches %q", err, kind)
		return
	}
	for _, text := range texts {
		if !strings.Contains(err.Error(), text) {
			t.Errorf("the error lacks %q: %v", text, err)
		}
	}
}
