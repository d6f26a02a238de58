package rollout

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// The image's files are not visible after a chroot to the node's root, so the child reaches them through /proc.
const (
	thisProgram   = "/proc/self/exe"
	inheritedFile = "/proc/self/fd/3"
	inheritedDir  = "/proc/self/fd/4"
)

// OpenNode returns the machine whose "/" is at root. Its target is the bundle in dir for a host, or the update in dir
// for a disk, and any file there for its site. The standard error of the programs that run on it goes to log.
func OpenNode(ctx context.Context, root, dir string, log io.Writer, stepf func(string, ...any)) (*Node, error) {
	if info, _ := rootdir.OpenChroot(root).Stat(bootIDFile); info == nil {
		return nil, failure.Input.Errorf("%s is not the root of a running machine; this command is for the Jobs of `bundler plans`", root)
	}
	program, file, lack := thisProgram, rolloutspec.BundleFile, "a host, and the image holds no bundle; give `bundler plans` DIR/oci too"
	if generation.OnDisk(&host.Host{Root: root}) {
		// A disk runs its own bundler-node, so that the old root can still read the state after a fallback.
		program, file, lack = bootspec.NodeProgram, rolloutspec.UpdateFile, "a disk, and the image holds no update; give `bundler plans` DIR/update too"
	}
	holds := func(name string) bool { return userfile.Exists(filepath.Join(dir, name)) }
	var target Target
	c := chroot{root: root, log: log}
	switch {
	case holds(file):
		var err error
		c.carried = filepath.Join(dir, file)
		if target, err = readTarget(ctx, c.carried); err != nil {
			return nil, err
		}
	case holds(rolloutspec.BundleFile), holds(rolloutspec.UpdateFile), !holds(rolloutspec.SitesDir):
		return nil, failure.Input.Errorf("this node is %s", lack)
	}
	if holds(rolloutspec.SitesDir) {
		c.sites = filepath.Join(dir, rolloutspec.SitesDir)
	}
	return &Node{
		Root: root, Target: target, Source: inheritedFile, Sites: c.sites, SitesSource: inheritedDir, Stepf: stepf,
		Program: func(ctx context.Context, args ...string) ([]byte, error) { return c.run(ctx, program, args...) },
		Reboot: func(ctx context.Context) error {
			_, err := c.run(ctx, "/bin/systemctl", "reboot")
			return err
		},
	}, nil
}

func readTarget(ctx context.Context, path string) (Target, error) {
	carried, err := export.Open(ctx, path)
	if err != nil {
		return Target{}, err
	}
	defer carried.Close()
	if filepath.Base(path) == rolloutspec.BundleFile {
		root, err := carried.Find(ctx, bundle.ArtifactType, "")
		return Target{Digest: root.Digest}, err
	}
	root, err := carried.Find(ctx, update.ArtifactType, "")
	if err != nil {
		return Target{}, err
	}
	opened, err := update.Open(ctx, carried, root)
	if err != nil {
		return Target{}, err
	}
	platform, err := opened.Platform(ctx, rke2.Arch(runtime.GOARCH))
	if err != nil {
		return Target{}, err
	}
	return Target{Digest: root.Digest, Root: platform.Root.Hash}, nil
}

type chroot struct {
	root string
	// carried and sites are the paths that the child inherits as inheritedFile and inheritedDir. Either may be "".
	carried, sites string
	log            io.Writer
}

var exitKinds = map[int]failure.Kind{2: failure.Input, 3: failure.Verification, 4: failure.Network}

// commandIn returns a command that is chrooted to root, and inherits the open files as inheritedFile and inheritedDir.
func commandIn(ctx context.Context, root string, inherited []*os.File, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.SysProcAttr, cmd.Dir = &syscall.SysProcAttr{Chroot: root}, "/"
	cmd.ExtraFiles = inherited
	// Without this, systemctl detects the chroot, does nothing and succeeds.
	cmd.Env = append(os.Environ(), "SYSTEMD_IGNORE_CHROOT=1")
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, time.Minute
	return cmd
}

func (c chroot) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	var inherited []*os.File
	for _, path := range []string{c.carried, c.sites} {
		file, err := os.Open(cmp.Or(path, os.DevNull))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		inherited = append(inherited, file)
	}
	cmd := commandIn(ctx, c.root, inherited, program, args...)
	cmd.Stderr = c.log
	printed := &bytesize.Buffer{Limit: maxReply}
	cmd.Stdout = printed
	err := cmd.Run()
	if printed.Err() != nil {
		return nil, fmt.Errorf("the output of %s on the node is %w", args[0], printed.Err())
	} else if err == nil {
		return printed.Bytes(), nil
	}
	err = fmt.Errorf("%s failed on the node: %w", args[0], err)
	if kind, known := exitKinds[cmd.ProcessState.ExitCode()]; known {
		err = kind.Mark(err)
	}
	return printed.Bytes(), err
}

func writeFile(root, name string, mode layout.Mode, data []byte) error {
	return rootdir.OpenChroot(root).Put(layout.NewFile(name, mode, store.BlobOf(data)), bytes.NewReader(data))
}
