package uki

import (
	"errors"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// maxCommandLine is where the kernel of either architecture cuts the line off.
const maxCommandLine = 2047

func defaults(arch rke2.Arch) []string {
	serial := "console=ttyS0,115200"
	if arch == rke2.ARM64 {
		serial = "console=ttyAMA0,115200"
	}
	return []string{
		"console=tty0", serial, "loglevel=4",
		// Nobody is there to answer a question or to press reset.
		"panic=10", "systemd.crash_reboot=1", "systemd.firstboot=off",
		// systemd would mount the ESP, and whatever else it finds on the disk.
		"systemd.gpt_auto=0",
	}
}

// CommandLine returns the defaults that args do not replace, then args, then what names the root.
func CommandLine(arch rke2.Arch, args []string, root bootspec.Root) (string, error) {
	line := slices.DeleteFunc(defaults(arch), func(ours string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return key(arg) == key(ours) })
	})
	for _, arg := range args {
		quoted, err := Quote(arg)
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

// key is an argument's name, in which the kernel takes - and _ as the same.
func key(arg string) string {
	name, _, _ := strings.Cut(unquote(strings.TrimSpace(arg)), "=")
	return strings.ReplaceAll(name, "-", "_")
}

// Quote keeps arg one argument. The kernel knows double quotes, and no way to escape one.
// An error is the rest of a sentence that starts with arg.
func Quote(arg string) (string, error) {
	arg = unquote(strings.TrimSpace(arg))
	name, value, _ := strings.Cut(arg, "=")
	value = unquote(value)
	switch {
	case name == "":
		return "", errors.New("has no name; remove it")
	case strings.ContainsFunc(arg, func(r rune) bool { return r < ' ' || r > '~' }):
		return "", errors.New("must be one line of printable ASCII")
	case strings.Contains(name, " "):
		return "", errors.New("has a space in its name; list each argument by itself")
	case strings.Contains(name+value, `"`):
		return "", errors.New("has a quote inside it, which a kernel cannot be given; remove the quote")
	case slices.Contains([]string{"--", "init", "rdinit", "root", "noinitrd"}, name) || strings.HasPrefix(name, "bundler."):
		return "", errors.New("would change how the root is found and started, which bundler decides; remove it")
	case strings.Contains(value, " "):
		return name + `="` + value + `"`, nil
	}
	return arg, nil
}

func unquote(text string) string {
	if len(text) >= 2 && text[0] == '"' && text[len(text)-1] == '"' {
		return text[1 : len(text)-1]
	}
	return text
}
