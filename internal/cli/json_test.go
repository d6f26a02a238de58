package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/nodecli"
)

type mainFunc func(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int

type jsonDocument struct {
	Help  string
	Error *struct {
		Message, Kind string
		ExitCode      int
		Problems      []failure.Problem
	}
}

// runJSON runs a command, and checks what must hold for every document.
func runJSON(ctx context.Context, t *testing.T, program mainFunc, args ...string) (doc jsonDocument) {
	t.Helper()
	var stdout, stderr strings.Builder
	code := program(ctx, args, strings.NewReader(""), &stdout, &stderr)
	if err := json.Unmarshal([]byte(stdout.String()), &doc); err != nil {
		t.Fatalf("%q printed %q, which is not one JSON object: %v", args, stdout.String(), err)
	}
	if code == 0 && doc.Error == nil {
		return doc
	}
	if e := doc.Error; e == nil || e.ExitCode != code || len(e.Problems) == 0 || !strings.Contains(stderr.String(), strings.TrimSpace(e.Message)) {
		t.Fatalf("%q exited with %d and said %q, but printed %s", args, code, stderr.String(), stdout.String())
	}
	return doc
}

func commandsOf(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if child.Name() != "completion" {
			all = append(all, commandsOf(child)...)
		}
	}
	return all
}

func TestEveryCommandHasJSON(t *testing.T) {
	t.Parallel()
	for root, program := range map[*cobra.Command]mainFunc{NewRoot(): Main, nodecli.NewRoot(): nodecli.Main} {
		for _, cmd := range commandsOf(root) {
			if flag := cmd.Flags().Lookup("json"); flag == nil || flag.Value.Type() != "bool" {
				t.Errorf("%s has no --json", cmd.CommandPath())
				continue
			}
			path := strings.Fields(cmd.CommandPath())[1:]
			for _, mistake := range [][]string{{"--json", "--no-such-flag"}, {"--no-such-flag", "--json"}, {"--json=perhaps"}} {
				if doc := runJSON(t.Context(), t, program, slices.Concat(path, mistake)...); doc.Error == nil || doc.Error.Kind != "input" {
					t.Errorf("%s %q gave %+v", cmd.CommandPath(), mistake, doc.Error)
				}
			}
			if doc := runJSON(t.Context(), t, program, append(path, "--json", "--help")...); !strings.Contains(doc.Help, "Usage:") {
				t.Errorf("%s has the help %q", cmd.CommandPath(), doc.Help)
			}
		}
	}
}

func TestJSONMayStandAnywhereBeforeTwoDashes(t *testing.T) {
	t.Parallel()
	for line, fails := range map[string]bool{
		"--json version": false, "version --json=true": false, "--version --json": false, "help build --json": false,
		"biuld edge.yaml --json": true, "--json cache": true, "build --json": true, "version extra --json": true, "diff a b --format json": true,
	} {
		if doc := runJSON(t.Context(), t, Main, strings.Fields(line)...); (doc.Error != nil) != fails {
			t.Errorf("%s gave %+v", line, doc.Error)
		}
	}
	for _, line := range []string{"build --json=false", "version -- --json", "version --wrong --json --json=0"} {
		var stdout strings.Builder
		if code := Main(t.Context(), strings.Fields(line), nil, &stdout, io.Discard); code != 2 || stdout.Len() > 0 {
			t.Errorf("%s exited with %d and printed %q", line, code, stdout.String())
		}
	}
}

func writeProfile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "edge.yaml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestJSONListsEachProblemOfAProfile(t *testing.T) {
	t.Parallel()
	path := writeProfile(t, smallProfile+"  config: {tls-sam: [a]}\narch: [vax]\n")
	got := runJSON(t.Context(), t, Main, "images", path, "--json", "--offline", "--cache-dir", t.TempDir()).Error.Problems
	for i := range got {
		got[i].Message, _, _ = strings.Cut(got[i].Message, ":")
	}
	want := []failure.Problem{
		{Message: "rke2.config.tls-sam", File: path, Line: 5, Column: 12, Finding: "setting/tls-sam"},
		{Message: "arch[0]", File: path, Line: 6, Column: 8},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestJSONReportsAnInterruption(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	doc := runJSON(ctx, t, Main, "images", writeProfile(t, smallProfile), "--json", "--offline", "--cache-dir", t.TempDir())
	if e := doc.Error; e == nil || e.Kind != "interrupted" || e.ExitCode != 130 || e.Message != "interrupted" {
		t.Errorf("got %+v", e)
	}
}
