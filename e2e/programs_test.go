//go:build e2e

// Package e2e tests bundler against the real programs that it must work with.
package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// need returns the path of a program. A missing one skips the test, except in CI.
func need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		lacking(t, err.Error())
	}
	return path
}

// lacking ends a test that this machine cannot run.
func lacking(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// run returns the standard output of a program that must succeed.
func run(t testing.TB, program string, args ...string) string {
	t.Helper()
	return output(t, exec.CommandContext(t.Context(), need(t, program), args...))
}

// output is run for a command that needs its own directory, input or environment.
func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return string(stdout)
}
