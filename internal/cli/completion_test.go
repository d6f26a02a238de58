package cli

import (
	"io"
	"strings"
	"testing"
)

func TestACompletionScriptGoesToTheGivenOutput(t *testing.T) {
	t.Parallel()
	var script strings.Builder
	if code := Main(t.Context(), []string{"completion", "zsh"}, nil, &script, io.Discard); code != 0 || !strings.HasPrefix(script.String(), "#compdef bundler") {
		t.Errorf("exit code %d, and the script %.80q", code, script.String())
	}
}
