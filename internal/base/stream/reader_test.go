package stream

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestReadingEndsWithTheContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	readers := map[string]io.Reader{"Reader": Reader(ctx, strings.NewReader("abcd")), "Section": Section(ctx, strings.NewReader("abcd"), 4)}
	for name, r := range readers {
		if got, err := io.ReadAll(io.LimitReader(r, 2)); string(got) != "ab" || err != nil {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
	cancel()
	for name, r := range readers {
		if got, err := io.ReadAll(r); len(got) > 0 || !errors.Is(err, context.Canceled) {
			t.Errorf("afterwards, %s gave %q, %v", name, got, err)
		}
	}
}
