package solve

import (
	"strings"
	"testing"
)

func TestAListOfTooManyPackagesIsRefused(t *testing.T) {
	if _, err := ReadInstalled(strings.NewReader(strings.Repeat("a\n", maxInstalled+1))); err == nil || !strings.Contains(err.Error(), "limit of 100000") {
		t.Error(err)
	}
}
