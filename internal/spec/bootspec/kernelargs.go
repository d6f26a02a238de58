package bootspec

import (
	"errors"
	"slices"
	"strings"
)

// KernelArgName returns an argument's name with - replaced by _, since the kernel treats them alike.
func KernelArgName(arg string) string {
	name, _, _ := strings.Cut(unquote(strings.TrimSpace(arg)), "=")
	return strings.ReplaceAll(name, "-", "_")
}

// QuoteKernelArg quotes arg so that the kernel reads it as one argument. The kernel supports double quotes, but no
// escapes. An error's text continues a sentence whose subject is arg.
func QuoteKernelArg(arg string) (string, error) {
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
