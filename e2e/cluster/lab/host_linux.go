package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Host is one machine of a lab. Its disk lasts as long as the lab.
type Host struct {
	Name, Address string

	lab     *Lab
	machine machine
	// off is closed when the host has powered off.
	off chan struct{}
}

// Result is how a command on a host ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Add boots a new host at 192.0.2.number, where number is from 2 to 254.
func (l *Lab) Add(ctx context.Context, name string, number int) (*Host, error) {
	if number < 2 || number > 254 {
		return nil, fmt.Errorf("host %s cannot have the number %d; choose one from 2 to 254", name, number)
	}
	m := machine{
		Name: name, Number: number, Dir: filepath.Join(l.dir, "host-"+name), Root: l.options.Root,
		Mounts: map[string]string{"/media": l.Media()}, Cgroups: beneath(l.cgroups, name),
	}
	maps.Copy(m.Mounts, l.options.Mounts)
	if err := os.Mkdir(m.Dir, 0o755); err != nil {
		return nil, err
	}
	h := &Host{Name: name, Address: m.address(), lab: l, machine: m}
	return h, h.Boot(ctx)
}

// Boot starts a host that is off, and waits until systemd takes commands.
func (h *Host) Boot(ctx context.Context) error {
	if h.pid() != "" {
		return fmt.Errorf("host %s is on already", h.Name)
	}
	console, err := os.Create(filepath.Join(h.machine.Dir, "console"))
	if err != nil {
		return err
	}
	defer console.Close()
	argv := h.lab.inHub(again(powerRole, h.machine).Args...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = console, console
	if err := cmd.Start(); err != nil {
		return err
	}
	off := make(chan struct{})
	h.off = off
	go func() {
		_ = cmd.Wait()
		close(off)
	}()
	return h.awaitBoot(ctx, "")
}

// awaitBoot waits until a systemd other than the one with the PID previous has reached basic.target.
func (h *Host) awaitBoot(ctx context.Context, previous string) error {
	for {
		if pid := h.pid(); pid != "" && pid != previous {
			result, err := h.Run(ctx, "systemctl", "is-active", "basic.target")
			if err == nil && result.Code == 0 {
				return nil
			}
		}
		select {
		case <-h.off:
			console, _ := os.ReadFile(filepath.Join(h.machine.Dir, "console"))
			return fmt.Errorf("host %s went off as it booted: %s", h.Name, console)
		case <-ctx.Done():
			return fmt.Errorf("host %s has not booted: %w", h.Name, ctx.Err())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Reboot shuts the host down in good order, and waits until it has booted again.
func (h *Host) Reboot(ctx context.Context) error {
	previous := h.pid()
	// The shutdown may kill systemctl, so its exit code says nothing.
	if _, err := h.Run(ctx, "systemctl", "start", "--no-block", "--job-mode=replace-irreversibly", "reboot.target"); err != nil {
		return err
	}
	return h.awaitBoot(ctx, previous)
}

// PowerOff kills every process of the host at once. Unlike a real power cut, it loses nothing that was written.
func (h *Host) PowerOff(ctx context.Context) error {
	if pid := h.pid(); pid != "" {
		argv := h.lab.inHub("sh", "-c", "kill -KILL "+pid)
		if output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("powering off %s: %w: %s", h.Name, err, output)
		}
	}
	select {
	case <-h.off:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("host %s is still on: %w", h.Name, ctx.Err())
	}
}

// Wipe gives a host that is off a new disk.
func (h *Host) Wipe() error {
	if h.pid() != "" {
		return fmt.Errorf("host %s is on", h.Name)
	}
	if err := os.RemoveAll(h.machine.Dir); err != nil {
		return err
	}
	return os.Mkdir(h.machine.Dir, 0o755)
}

func (h *Host) pid() string {
	pid, _ := os.ReadFile(h.machine.pidFile())
	return string(pid)
}

// Enter returns the command line that runs, on the host, whatever is appended to it. It holds for this boot.
func (h *Host) Enter() []string {
	enter := h.lab.inHub("nsenter", "--target", h.pid(), "--mount", "--net", "--pid", "--uts", "--ipc", "--", "env", "-i")
	return slices.Concat(enter, h.lab.options.Env)
}

// Run runs a program on the host, as root. A program that fails is no error: see the result's Code.
func (h *Host) Run(ctx context.Context, argv ...string) (Result, error) {
	return h.run(ctx, nil, argv)
}

func (h *Host) run(ctx context.Context, input []byte, argv []string) (Result, error) {
	if h.pid() == "" {
		return Result{}, fmt.Errorf("host %s is off", h.Name)
	}
	line := append(h.Enter(), argv...)
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(input), &stdout, &stderr, time.Second
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited || errors.Is(err, exec.ErrWaitDelay) {
		err = ctx.Err()
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, err
}

// ReadFile returns the content of a file on the host.
func (h *Host) ReadFile(ctx context.Context, path string) ([]byte, error) {
	result, err := h.Run(ctx, "cat", "--", path)
	return []byte(result.Stdout), h.failure(result, err)
}

// WriteFile writes a file on the host, and makes the directories above it.
func (h *Host) WriteFile(ctx context.Context, path string, data []byte, mode os.FileMode) error {
	const script = `mkdir -p "$(dirname "$1")" && cat >"$1" && chmod "$2" "$1"`
	return h.failure(h.run(ctx, data, []string{"sh", "-c", script, "sh", path, fmt.Sprintf("%o", mode.Perm())}))
}

func (h *Host) failure(result Result, err error) error {
	if err == nil && result.Code != 0 {
		return fmt.Errorf("on %s: %s", h.Name, strings.TrimSpace(result.Stderr))
	}
	return err
}
