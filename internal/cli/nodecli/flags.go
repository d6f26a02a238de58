package nodecli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
)

// rootFlag is --root, the directory that a command treats as "/".
type rootFlag string

func (r *rootFlag) register(flags *pflag.FlagSet) {
	flags.StringVar((*string)(r), "root", "/", "treat `DIR` as the node's root directory, and leave this machine's services alone")
}

func (r rootFlag) open() (*host.Host, error) {
	// `--root "$DIR"` with an unset variable must not act on this machine.
	if r == "" {
		return nil, failure.Input.Errorf("--root is empty; name a directory, or leave the flag out to act on this machine")
	}
	return host.Open(string(r))
}

// openExisting is for commands that only read, to which a missing directory would look like an empty node.
func (r rootFlag) openExisting() (*host.Host, error) {
	h, err := r.open()
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(h.Root); err != nil {
		return nil, failure.Input.Errorf("--root %s does not exist; give the directory that holds the node's etc and var", r)
	}
	return h, nil
}

// switchFlags are common to the commands that change a node.
type switchFlags struct {
	consentFlags
	root                  rootFlag
	dryRun, noStart, json bool
	reboot                bool
	peers                 []string
}

func (s *switchFlags) register(flags *pflag.FlagSet) {
	s.registerPlan(flags)
	flags.BoolVar(&s.noStart, "no-start", false, "do not start or restart RKE2")
}

func (s *switchFlags) registerPlan(flags *pflag.FlagSet) {
	s.root.register(flags)
	flags.BoolVar(&s.dryRun, "dry-run", false, "check everything and show the plan, but change nothing")
	flags.BoolVar(&s.json, "json", false, "print the plan as JSON")
}

func (s *switchFlags) registerReboot(flags *pflag.FlagSet) {
	flags.BoolVar(&s.reboot, "reboot", false, "on a disk, reboot into the other root at once; a host needs no reboot")
}

func (s *switchFlags) registerPeers(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.peers, "peers", nil, "switch only if every node in `FILE`, the output of their status --json, has the bundle; repeatable")
}

func (s *switchFlags) options(con *cmdutil.Console) (generation.Options, error) {
	if !s.dryRun {
		// A change must finish even if its SSH connection drops, since the user may have no way to log in again.
		// SIGHUP is ignored rather than caught, so that the package manager inherits that.
		signal.Ignore(syscall.SIGHUP)
		// SIGPIPE is caught rather than ignored, so that pipes in a package's scripts work as usual.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}
	o := generation.Options{DryRun: s.dryRun, NoStart: s.noStart, Stepf: con.Stepf, Warnf: con.Warnf}
	o.Reconfigure, o.Start, o.WayBack = s.reconfigure, s.start(), s.wayBack()
	for _, path := range s.peers {
		statuses, err := readStatuses(path)
		if err != nil {
			return o, failure.Input.Errorf("--peers %s: %w; it must hold the output of `status --json`, one node after another", path, err)
		}
		o.Peers = append(o.Peers, statuses...)
	}
	var err error
	o.Host, err = s.root.open()
	return o, err
}

const (
	maxStatuses = 64 << 20
	maxPeers    = 10_000
)

func readStatuses(path string) ([]generation.Status, error) {
	// PowerShell redirects a program's output as UTF-16.
	data, err := textfile.ReadFile(path, maxStatuses)
	if err != nil {
		return nil, err
	}
	var statuses []generation.Status
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var status generation.Status
		if err := decoder.Decode(&status); errors.Is(err, io.EOF) && len(statuses) > 0 {
			return statuses, nil
		} else if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
		if len(statuses) > maxPeers {
			return nil, fmt.Errorf("more nodes than the limit of %d", maxPeers)
		}
	}
}
