package compose

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/yamldoc"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

// dropIns is the directory of files that RKE2 merges over config.yaml.
const dropIns = rke2.ConfigFile + ".d"

// Check validates the profile's files section as far as it can without a download. Parts repeats these checks.
func Check(prof *profile.Profile) error {
	var errs []error
	for _, file := range prof.Files {
		if err := checkFile(prof, prof.RKE2.Version, prof.Arch, file); err != nil {
			errs = append(errs, failure.Input.Mark(file.At.Errorf("files: %s: %w", file.Path, err)))
		}
	}
	return errors.Join(errs...)
}

func checkFile(prof *profile.Profile, version rke2.Version, arches []rke2.Arch, file profile.File) error {
	if err := checkPath(file.Path); err != nil {
		return err
	}
	check := func(_ string, content []byte) error {
		if path.Dir(file.Path) != dropIns {
			return nil
		}
		return checkDropIn(prof, file.Path, content)
	}
	if !file.Template {
		return check("", []byte(file.Content))
	}
	template, err := ReadTemplate(prof, file)
	if err != nil {
		return err
	}
	for _, arch := range arches {
		if err := template.Each(version, arch, check); err != nil {
			return err
		}
	}
	return nil
}

func checkPath(name string) error {
	switch {
	case name == rke2.TokenFile:
		return errors.New("a node keeps its secret token here, and refuses a bundle with this file; give the token with --token-file when you apply or flash")
	case name == rke2.ConfigFile:
		return errors.New("bundler writes this file; put the settings in rke2.config")
	case name == rke2.RegistriesFile:
		return errors.New("bundler writes this file; put the settings in rke2.registries")
	case strings.HasPrefix(name, layout.ImagesDir+"/") && path.Ext(name) == ".txt":
		return errors.New("RKE2 would try to pull every image in this list; use images.include")
	case name == layout.ImageCache().Path:
		return errors.New("this file turns on RKE2's image cache, with which some releases lose images; use rke2.imageCache")
	}
	return nil
}

// checkDropIn rejects misspelt settings, and those that would make RKE2 need something that the bundle lacks.
func checkDropIn(prof *profile.Profile, name string, content []byte) error {
	var report yamldoc.Report
	root := yamldoc.Parse(path.Base(name), content, &report)
	if err := report.Err(); err != nil {
		return fmt.Errorf("files in this directory must be YAML: %w", err)
	}
	for key := range yamldoc.Root(root, &report).Pairs() {
		setting := strings.TrimSuffix(key.Text(), "+")
		finding, misspelt := profile.MisspeltSetting(setting)
		if misspelt && !prof.Waives(finding) {
			return errors.New(finding.String())
		}
		if slices.Contains(rke2.BundleKeys(), setting) {
			return fmt.Errorf("sets %s, which decides what the bundle must hold; set it in rke2.config", setting)
		}
	}
	return nil
}
