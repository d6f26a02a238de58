package cmdutil

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/base/failure"
)

// separatorsKey is the annotation on a flag that an environment variable can set.
const separatorsKey = "variable-separators"

// The characters that separate the values of a repeatable flag in its variable.
const (
	single   = ""
	pathList = string(os.PathListSeparator)
	wordList = ", \t\r\n"
)

func variableFor(flag string) string {
	return "BUNDLER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// allowVariable lets an environment variable stand in for a flag that is not given.
func allowVariable(flags *pflag.FlagSet, name, separators string) {
	flag := flags.Lookup(name)
	flag.Usage += " ($" + variableFor(name) + ")"
	flag.Annotations = map[string][]string{separatorsKey: {separators}}
}

func applyVariables(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		separators, allowed := flag.Annotations[separatorsKey]
		if !allowed || flag.Changed {
			return
		}
		name := variableFor(flag.Name)
		for value := range strings.FieldsFuncSeq(os.Getenv(name), func(c rune) bool { return strings.ContainsRune(separators[0], c) }) {
			if flag.Value.Set(value) == nil {
				continue
			}
			want := "a whole number"
			if flag.Value.Type() == "bool" {
				want = "true or false"
			}
			err = errors.Join(err, failure.Input.Errorf("%s is %q; want %s", name, value, want))
		}
	})
	return err
}

// Origin names the flag or the variable, whichever gave a value.
func Origin(flags *pflag.FlagSet, name string) string {
	if flags.Changed(name) {
		return "--" + name
	}
	return variableFor(name)
}
