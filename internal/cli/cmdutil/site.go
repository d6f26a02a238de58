package cmdutil

import (
	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// SiteFlag is --site. It refuses an empty value, which is what a script's unset variable gives.
type SiteFlag struct{ path pathValue }

// Register adds the flag.
func (f *SiteFlag) Register(flags *pflag.FlagSet, usage string) { flags.Var(&f.path, "site", usage) }

// Path is "" if the flag was not given.
func (f *SiteFlag) Path() string { return string(f.path) }

// Load reads the file without verifying it. It returns nil if the flag was not given.
func (f *SiteFlag) Load() (*site.File, error) {
	if f.path == "" {
		return nil, nil
	}
	return site.Read(f.Path())
}

// SecretsFlag is --secrets.
type SecretsFlag struct{ path pathValue }

// Register adds the flag.
func (f *SecretsFlag) Register(flags *pflag.FlagSet) {
	flags.Var(&f.path, "secrets", "take the profile's secrets from `DIR`, which has one file for each name")
}

// Load returns nil if the flag was not given.
func (f *SecretsFlag) Load() (secretspec.Supplied, error) {
	if f.path == "" {
		return nil, nil
	}
	return secretspec.ReadDir(string(f.path))
}

type pathValue string

func (p *pathValue) String() string { return string(*p) }
func (p *pathValue) Type() string   { return "path" }

func (p *pathValue) Set(text string) error {
	if text == "" {
		return failure.Input.Errorf("the path is empty")
	}
	*p = pathValue(text)
	return nil
}
