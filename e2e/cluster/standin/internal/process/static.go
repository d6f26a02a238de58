package process

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
)

// Static stands in for a static pod. It is a transient unit named static-PROGRAM, so
// it outlives a stop of RKE2, and ends with a reboot or with rke2-killall.sh.
type Static struct {
	// Release is in place of the pod's image: when it changes, the program is started again.
	Release string
	Argv    []string
}

func (s Static) unit() string { return "static-" + filepath.Base(s.Argv[0]) + ".service" }

func (s Static) description() string {
	return fmt.Sprintf("%s of %s (%.4x)", filepath.Base(s.Argv[0]), s.Release, sha256.Sum256(fmt.Append(nil, s.Argv)))
}

// Running reports whether the program runs, from this release and with these arguments.
func (s Static) Running(ctx context.Context) bool {
	running, _ := Run(ctx, "systemctl", "show", "--value", "--property=Description", s.unit())
	return running == s.description()
}

// Ensure starts the program unless it is Running, in place of one that differs.
func (s Static) Ensure(ctx context.Context) error {
	if s.Running(ctx) {
		return nil
	}
	if _, err := Run(ctx, "systemctl", "stop", s.unit()+"*"); err != nil {
		return err
	}
	options := []string{
		"systemd-run", "--collect", "--unit=" + s.unit(), "--description=" + s.description(),
		"--property=Restart=always", "--property=RestartSec=1", "--property=StartLimitIntervalSec=0",
		// An API server would wait a minute for its watchers to leave.
		"--property=TimeoutStopSec=1",
	}
	for _, variable := range environment {
		options = append(options, "--setenv="+variable)
	}
	_, err := Run(ctx, slices.Concat(options, s.Argv)...)
	return err
}
