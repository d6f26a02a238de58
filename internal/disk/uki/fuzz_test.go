package uki

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// kernelWord ends where the kernel's next_arg does: at a space outside double quotes.
var kernelWord = regexp.MustCompile(`(?:[^\s"]|"[^"]*(?:"|$))+`)

func FuzzCommandLine(f *testing.F) {
	for _, seed := range []string{"quiet", "a=b bundler.blocks=3", `"a=b c"`, `a="b" init="c"`, `a="`, `"--"`, "a=b\ninit=c", "a=\tb", `a=""`, `""init=a""`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, arg string) {
		line, err := CommandLine(rke2.AMD64, []string{"first", arg, "last"}, testRoot)
		if err != nil {
			return
		}
		words := kernelWord.FindAllString(line, -1)
		words = words[slices.Index(words, "first")+1:]
		if len(words) == 0 || !slices.Equal(words[1:], append([]string{"last"}, testRoot.KernelArgs()...)) {
			t.Fatalf("%q is not one argument in %s", arg, line)
		}
		got := strings.ReplaceAll(words[0], `"`, "")
		name, _, _ := strings.Cut(got, "=")
		if got != strings.ReplaceAll(strings.TrimSpace(arg), `"`, "") || slices.Contains([]string{"--", "init", "rdinit", "root"}, name) {
			t.Errorf("%q reaches the kernel as %q", arg, got)
		}
		if root, err := bootspec.ParseRoot(line); err != nil || root != testRoot {
			t.Errorf("%s names the root %+v, %v", line, root, err)
		}
	})
}

func FuzzOSRelease(f *testing.F) {
	shape := regexp.MustCompile("^ID=bundler\nVERSION_ID=1\nPRETTY_NAME=\"bundler[^\"\\\\$`\r\n]*\"\n$")
	f.Add([]byte("ID=debian\nPRETTY_NAME=\"Debian 12\"\r\n"))
	f.Add([]byte("PRETTY_NAME='a\" \rID=$(b)\\"))
	f.Fuzz(func(t *testing.T, base []byte) {
		if got := osRelease(base); !shape.Match(got) {
			t.Errorf("got %q", got)
		}
	})
}
