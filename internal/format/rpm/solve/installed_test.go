package solve

import (
	"strings"
	"testing"
)

func TestAListOfTooManyPackagesIsRefused(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("parses 100,000 packages")
	}
	if _, err := ReadInstalled(strings.NewReader(strings.Repeat("a\n", maxInstalled+1))); err == nil || !strings.Contains(err.Error(), "limit of 100000") {
		t.Error(err)
	}
}
