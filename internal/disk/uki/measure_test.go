package uki

import (
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestThePolicyCoversWhatEachStubMeasures(t *testing.T) {
	t.Parallel()
	const early = ".linux .osrel .cmdline .initrd"
	for version, orders := range map[int][]string{252: {early, early + " .uname", early + " .uname .sbat"}, 257: {early + " .uname .sbat"}} {
		stub := ocitest.Must(appendSections(fakeos.Stub(rke2.AMD64, version), []section{{".sbat", []byte("sbat,1")}}))
		var signed []PCR
		image := ocitest.Must(BuildWithPolicy(parts(stub), func(values []PCR) ([]byte, error) {
			signed = values
			return []byte("policy"), nil
		}))
		sections := ocitest.Must(readSections(image))
		var want []PCR
		for _, order := range orders {
			var value PCR
			for name := range strings.FieldsSeq(order) {
				value = value.Extend(append([]byte(name), 0)).Extend(sections[name])
			}
			want = append(want, value)
		}
		if !slices.Equal(signed, want) || !slices.Equal(ocitest.Must(Predict(image)), want) || string(ocitest.Must(Policy(image))) != "policy" {
			t.Errorf("systemd %d: the policy is for %x, and the stub measures %x", version, signed, want)
		}
	}
}

func TestAStubThatMeasuresNothingGetsNoPolicy(t *testing.T) {
	t.Parallel()
	for reason, stub := range map[string][]byte{"needs 252 or later": fakeos.Stub(rke2.AMD64, 250), "does not say which version": fakeos.PE(rke2.AMD64)} {
		if _, err := BuildWithPolicy(parts(stub), nil); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got %v, and want %q", err, reason)
		}
	}
}
