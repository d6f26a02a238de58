package uki

import (
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// maxCommandLine is the length at which both amd64 and arm64 kernels truncate the command line.
const maxCommandLine = 2047

func defaults(arch rke2.Arch) []string {
	serial := "console=ttyS0,115200"
	if arch == rke2.ARM64 {
		serial = "console=ttyAMA0,115200"
	}
	return []string{
		"console=tty0", serial, "loglevel=4",
		// Nodes are unattended, so reboot after a crash and never prompt.
		"panic=10", "systemd.crash_reboot=1", "systemd.firstboot=off",
		// Otherwise systemd would mount the ESP, and whatever else it finds on the disk.
		"systemd.gpt_auto=0",
	}
}

// CommandLine joins the defaults that args do not override, then args, then the arguments that identify the root.
func CommandLine(arch rke2.Arch, args []string, root bootspec.Root) (string, error) {
	line := slices.DeleteFunc(defaults(arch), func(ours string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return bootspec.KernelArgName(arg) == bootspec.KernelArgName(ours) })
	})
	for _, arg := range args {
		quoted, err := bootspec.QuoteKernelArg(arg)
		if err != nil {
			return "", failure.Input.Errorf("the kernel argument %q %w", arg, err)
		}
		line = append(line, quoted)
	}
	text := strings.Join(append(line, root.KernelArgs()...), " ")
	if len(text) > maxCommandLine {
		return "", failure.Input.Errorf("the kernel's command line has %d bytes, and a kernel reads %d; shorten the kernel arguments", len(text), maxCommandLine)
	}
	return text, nil
}
