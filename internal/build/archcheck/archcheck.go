// Package archcheck rejects programs, images and packages that are built for another architecture than their nodes. It
// inspects the content, because a mirror can serve any file under any name.
package archcheck

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/build/scan"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

// Checker checks content for the nodes of one architecture.
type Checker struct {
	Profile *profile.Profile
	Blobs   *store.Store
	Arch    rke2.Arch
}

const mirrorRemedy = "the mirror may have mixed up architectures; repair it, and run `bundler lock --update %s`"

// Pins checks the packages of a platform, and those of its archives whose contents it records.
func (c Checker) Pins(pinned lock.Platform) error {
	findings := c.packages(pinned.RPM)
	for _, a := range scan.Archives(c.Arch, pinned) {
		contents, _ := pinned.ContentsOf(c.Arch, a.Input)
		findings = append(findings, c.judge(a.Name(), contents.Foreign, fmt.Sprintf(mirrorRemedy, a.Part))...)
	}
	return c.refuse(findings)
}

// packages trusts the lock's architectures, because every build compares them with the signed package headers.
func (c Checker) packages(pinned *lock.RPM) (findings []profile.Finding) {
	if pinned == nil {
		return nil
	}
	for _, pkg := range pinned.Packages {
		if pkg.Arch != "noarch" {
			findings = append(findings, c.judge(pkg.Name, []lock.Built{{Name: "the package", Arch: pkg.Arch}}, "run `bundler lock --update rpm`")...)
		}
	}
	return findings
}

// Images checks that each stored image's config names the architecture under which its index lists it.
func (c Checker) Images(images []lock.Image) error {
	var findings []profile.Finding
	for _, pinned := range images {
		if !pinned.Has(c.Arch) {
			continue
		}
		built, err := image.Architecture(c.Blobs, pinned, c.Arch)
		if err != nil {
			return err
		}
		entry := lock.Built{Name: "its entry for " + string(c.Arch), Arch: built}
		findings = append(findings, c.judge(pinned.Ref, []lock.Built{entry}, "choose another tag, or have this one published again")...)
	}
	return c.refuse(findings)
}

// File checks an entry of the profile's files section, if it is an executable or an image archive.
func (c Checker) File(ctx context.Context, file layout.Entry) error {
	var members []lock.Built
	var err error
	switch {
	case strings.HasPrefix(file.Path, layout.ImagesDir+"/"):
		members, err = c.images(ctx, file.Digest, file.Path)
	case file.Mode&0o111 != 0:
		members, err = c.program(file.Digest)
	}
	if err != nil {
		return err
	}
	remedy := "give the file for this architecture; in a url, {{arch}} stands for it"
	return c.refuse(c.judge(path.Base(file.Path), members, remedy))
}

// judge returns one finding for the named content, if any of its members is for another architecture.
func (c Checker) judge(name string, members []lock.Built, remedy string) []profile.Finding {
	foreign := scan.Foreign(c.Arch, members...)
	if len(foreign) == 0 {
		return nil
	}
	others := ""
	if len(foreign) > 1 {
		others = fmt.Sprintf(", and %d more of its members are not for %s either", len(foreign)-1, c.Arch)
	}
	return []profile.Finding{{
		Name:    "arch/" + name,
		Message: fmt.Sprintf("%s: %.200s is built for %.20s%s; %s", name, foreign[0].Name, foreign[0].Arch, others, remedy),
	}}
}

func (c Checker) refuse(findings []profile.Finding) error {
	return c.Profile.Refuse(fmt.Sprintf("would give %s nodes content for another architecture", c.Arch), findings...)
}
