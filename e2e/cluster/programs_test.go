//go:build cluster

package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// releasedCommit is the version from which nodes must be able to upgrade.
const releasedCommit = "6d66fa4"

// programs is a directory that holds bundler and bundler-node.
type programs string

// currentPrograms returns those of this checkout, or those in the directory BUNDLER_TEST_PROGRAMS.
func currentPrograms(t *testing.T) programs {
	t.Helper()
	if dir := os.Getenv("BUNDLER_TEST_PROGRAMS"); dir != "" {
		return programs(dir)
	}
	dir, err := buildCheckout()
	check(t, err)
	return programs(dir)
}

// The directory stays, so that go build links nothing when nothing has changed.
var buildCheckout = sync.OnceValues(func() (string, error) {
	dir, err := filepath.Abs("../../dist/cluster-programs")
	if err != nil {
		return "", err
	}
	return dir, inCheckout(goBuild, dir)
})

// releasedPrograms returns those of releasedCommit. They are built once, and kept with the set-up.
func releasedPrograms(t *testing.T) programs {
	t.Helper()
	dir := filepath.Join(setUp, "programs-"+releasedCommit)
	if _, err := os.Stat(filepath.Join(dir, "bundler-node")); err != nil {
		check(t, inCheckout(`git archive "$2" | tar -x -C "$3"; cd "$3"; `+goBuild, dir, releasedCommit, t.TempDir()))
	}
	return programs(dir)
}

const goBuild = `CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags=-s -o "$1/" ./cmd/bundler ./cmd/bundler-node`

func inCheckout(script string, args ...string) error {
	cmd := exec.Command("bash", append([]string{"-e", "-o", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir, cmd.Stderr = "../..", os.Stderr
	return cmd.Run()
}
