package nodecli

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

func TestReportOnANodeWhoseStateIsDamaged(t *testing.T) {
	t.Parallel()
	root, output := t.TempDir(), t.TempDir()+"/report.tar.gz"
	state := root + "/var/lib/bundler/state"
	if err := errors.Join(os.MkdirAll(state, 0o700), os.WriteFile(state+"/state.json", []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args []string
		code int
		says string
	}{
		{[]string{"--root", root}, 2, "missing -o"},
		{[]string{"--root", root + "/absent", "-o", output}, 2, "does not exist"},
		{[]string{"--root", root, "-o", state + "/state.json"}, 2, "is not a report"},
		{[]string{"--root", root, "-o", output}, 0, "README.txt says why"},
	} {
		var said bytes.Buffer
		if code := Main(t.Context(), append([]string{"report"}, c.args...), nil, &said, &said); code != c.code || !strings.Contains(said.String(), c.says) {
			t.Fatalf("%v ended with %d, and said %s", c.args, code, &said)
		}
	}
	archive := ocitest.Must(gzip.NewReader(bytes.NewReader(ocitest.Must(os.ReadFile(output)))))
	if !bytes.Contains(ocitest.Must(io.ReadAll(archive)), []byte("state.json is damaged")) {
		t.Error("the report does not say that the state is damaged")
	}
}
