package fetch

import (
	"errors"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

func TestAnItemsAdviceIsGivenForAWrongFileButNotForAnErrorPage(t *testing.T) {
	t.Parallel()
	const advice = "ask the vendor"
	for served, advised := range map[string]bool{"another file": true, string(noise(3, payloadSize)): true, "<html>Please log in</html>": false} {
		it := start(t, serve([]byte(served))).item()
		it.Advice = advice
		_, err := newFetcher(t, t.TempDir(), Options{}).Get(t.Context(), it)
		wantError(t, err, failure.Verification, "core images")
		_, typed := errors.AsType[*store.MismatchError](err)
		if !typed || strings.HasSuffix(err.Error(), "; "+advice) != advised || strings.Contains(err.Error(), "new checksum") {
			t.Errorf("for %.20q: %v", served, err)
		}
	}
}
