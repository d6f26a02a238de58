// Package process starts the real programs of a cluster, and waits for them.
package process

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Dir is where a test host has the real programs.
const Dir = "/opt/standin"

// environment trades memory for processor time, of which tests have less.
var environment = []string{"PATH=" + Dir + ":/usr/sbin:/usr/bin", "GOGC=300"}

// Real returns the path of a real program.
func Real(name string) string { return filepath.Join(Dir, name) }

// Run runs a program to its end, and returns what it printed.
func Run(ctx context.Context, argv ...string) (string, error) {
	output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", filepath.Base(argv[0]), err, output)
	}
	return strings.TrimSpace(string(output)), err
}

// Keep runs a program in the background, again whenever it ends, until this process ends.
// Its output is added to logFile.
func Keep(logFile string, argv ...string) error {
	if err := os.MkdirAll(filepath.Dir(logFile), 0o755); err != nil {
		return err
	}
	output, err := os.OpenFile(logFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	go func() {
		// The parent-death signal is sent when the thread that started the child ends.
		runtime.LockOSThread()
		for {
			cmd := exec.Command(argv[0], argv[1:]...)
			cmd.Env, cmd.Stdout, cmd.Stderr = environment, output, output
			cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
			log.Printf("%s has ended (%v), and will be started again; see %s", filepath.Base(argv[0]), cmd.Run(), logFile)
			time.Sleep(2 * time.Second)
		}
	}()
	return nil
}

// Retry calls attempt until it succeeds. Now and then it logs what it is waiting for.
func Retry(ctx context.Context, what string, attempt func(context.Context) error) error {
	for report := time.Now().Add(5 * time.Second); ; {
		limited, cancel := context.WithTimeout(ctx, 20*time.Second)
		err := attempt(limited)
		cancel()
		if err == nil {
			return nil
		}
		if time.Now().After(report) {
			log.Printf("Waiting for %s: %.300s", what, err)
			report = time.Now().Add(15 * time.Second)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(300 * time.Millisecond):
		}
	}
}
