package host

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/bundler/bundler/internal/base/bytesize"
)

const (
	tailLines = 20
	// maxPrinted is room for what kubectl prints of 5,000 nodes.
	maxPrinted = 256 << 20
)

// Command is a program to run, without a shell.
type Command struct {
	// Program is a path, or a name to find on PATH.
	Program string
	Args    []string
	// Env is added to this process's environment.
	Env []string
	// Stdin, if not nil, is the program's standard input.
	Stdin io.Reader
	// Parsed separates the streams: the result is standard output on success, and standard error on failure.
	Parsed bool
}

func (c Command) String() string { return strings.Join(append([]string{c.Program}, c.Args...), " ") }

// Runner runs a command to its end, and returns what it printed on both streams.
type Runner func(ctx context.Context, command Command) ([]byte, error)

// Exec is the Runner that starts real programs.
func Exec(ctx context.Context, command Command) ([]byte, error) {
	cmd := exec.CommandContext(ctx, command.Program, command.Args...)
	cmd.Env = append(os.Environ(), command.Env...)
	// A package manager that is killed outright leaves half a transaction.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Minute
	printed := &bytesize.Buffer{Limit: maxPrinted}
	complaints := printed
	if command.Parsed {
		complaints = &bytesize.Buffer{Limit: maxPrinted}
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = command.Stdin, printed, complaints
	err := cmd.Run()
	if printed.Err() != nil {
		return nil, fmt.Errorf("its output is %w", printed.Err())
	}
	if err != nil {
		return complaints.Bytes(), err
	}
	return printed.Bytes(), err
}

func (h *Host) output(ctx context.Context, command Command) (string, error) {
	printed, err := h.Run(ctx, command)
	if err != nil {
		return "", failed(command, printed, err)
	}
	return string(printed), nil
}

// failed adds the command and the end of its output to its error.
func failed(command Command, printed []byte, err error) error {
	lines := strings.Split(strings.TrimSpace(string(printed)), "\n")
	tail := strings.Join(lines[max(0, len(lines)-tailLines):], "\n  ")
	return fmt.Errorf("%s: %w%s", command, err, strings.TrimRight("\n  "+tail, "\n "))
}

// Do runs a program. If that fails, the error holds the end of its output.
func (h *Host) Do(ctx context.Context, program string, args ...string) error {
	_, err := h.output(ctx, Command{Program: program, Args: args})
	return err
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
