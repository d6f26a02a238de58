package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// A role is the first argument with which the test's program is started again. The second is JSON.
const (
	keeperRole = "lab-keeper"
	hubRole    = "lab-hub"
	powerRole  = "lab-power"
	initRole   = "lab-init"
)

// Main must come first in TestMain. In the processes that a lab starts, it does their work and never returns.
func Main() {
	if len(os.Args) != 3 {
		return
	}
	var err error
	switch os.Args[1] {
	case keeperRole:
		err = withArgument(keep)
	case hubRole:
		err = holdBridge()
	case powerRole:
		err = withArgument(power)
	case initRole:
		err = withArgument(becomeSystemd)
	default:
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[1], err)
		os.Exit(1)
	}
	os.Exit(0)
}

func withArgument[T any](role func(T) error) error {
	var argument T
	if err := json.Unmarshal([]byte(os.Args[2]), &argument); err != nil {
		return err
	}
	return role(argument)
}

// again returns a command that starts this program in a role.
func again(role string, argument any) *exec.Cmd {
	text, encodeErr := json.Marshal(argument)
	self, err := os.Executable()
	cmd := exec.Command(self, role, string(text))
	if err == nil {
		err = encodeErr
	}
	cmd.Err = err
	return cmd
}

// ip runs commands of ip(8) in this process's network namespace.
func ip(commands ...string) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip %q: %w: %s", commands, err, output)
	}
	return nil
}
