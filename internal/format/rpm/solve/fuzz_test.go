package solve

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/ocitest"
)

func FuzzReadInstalled(f *testing.F) {
	f.Add("bash-5.1.8-9.el9.x86_64\n provides /bin/sh\n requires (a >= 1:2 if b)\n provides font(a b)\ngpg-pubkey-1-2\njq # mine\n")
	f.Add("a b c")
	f.Fuzz(func(t *testing.T, text string) {
		text = "\n" + strings.ToValidUTF8(text, "")
		want, err := ReadInstalled(strings.NewReader(text))
		if err != nil && !errors.Is(err, failure.Input) || slices.ContainsFunc(want, func(pkg Installed) bool { return pkg.Name == "" }) {
			t.Errorf("got %v, %v", want, err)
		}
		// As PowerShell saves it.
		saved := ocitest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", " \r\n")))
		if got, again := ReadInstalled(strings.NewReader(saved)); (again == nil) != (err == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("from Windows it is %v, %v, and not %v, %v", got, again, want, err)
		}
	})
}
