package cmdutil

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
)

func TestAResultItsWarningsAndItsErrorAreOneDocument(t *testing.T) {
	t.Parallel()
	for flush, want := range map[bool]string{
		false: `{"healthy":false,"warnings":["slow"],"error":{"message":"down","kind":"network","exitCode":4,"problems":[{"message":"down","site":"oslo"}]}}`,
		true:  `{"healthy":false,"warnings":["slow"]}`,
	} {
		newRoot := func(con *Console) *cobra.Command {
			check := &cobra.Command{Use: "check", RunE: func(*cobra.Command, []string) error {
				con.Warnf("slow")
				if err := PrintJSON(con, map[string]bool{"healthy": false}); err != nil {
					return err
				}
				if flush && con.Flush() != nil {
					t.Error("the document was not printed")
				}
				return failure.ForSites(failure.Network.Errorf("down"), "oslo")
			}}
			return NewRoot(con, "program", "", Group{Commands: []*cobra.Command{AddJSON(check)}})
		}
		var stdout, got bytes.Buffer
		code := Run(t.Context(), newRoot, []string{"check", "--json"}, nil, &stdout, io.Discard)
		if err := json.Compact(&got, stdout.Bytes()); err != nil || got.String() != want || code != 4 {
			t.Errorf("exit code %d and %s; want 4 and %s", code, &stdout, want)
		}
	}
}

func TestAFlagThatIsRefusedDoesNotHideTheFormatAfterIt(t *testing.T) {
	t.Parallel()
	newRoot := func(con *Console) *cobra.Command { return NewRoot(con, "program", "") }
	for flags, want := range map[string]bool{"--format json": true, "--format=json": true, "--format text": false, "json": false} {
		var stdout bytes.Buffer
		code := Run(t.Context(), newRoot, strings.Fields("version --bogus "+flags), nil, &stdout, io.Discard)
		if code != 2 || json.Valid(stdout.Bytes()) != want {
			t.Errorf("%s gives exit code %d and %q", flags, code, &stdout)
		}
	}
}
