package main

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
)

const (
	siteAddons     = 5
	siteImages     = 3
	maxSiteFile    = 64 << 10
	maxSitesMemory = 256 * mib
)

// siteChart is of the size of a small operator's: a schema, helpers, a CRD, and seven objects for each of three components.
//
//go:embed all:sitechart
var siteChart embed.FS

// fleet is a profile with sites, each of which has its own values for the first few add-ons.
type fleet struct {
	*workload
	sites, perSite int
}

// fleetBuild is the part of `bundler build --json` that the case reads.
type fleetBuild struct {
	Digest  string
	Renders int
	Sites   []struct{ Path string }
}

func (f fleet) name() string { return fmt.Sprintf("fleet-%d-%d", f.sites, f.perSite) }

func (f fleet) title() string {
	return fmt.Sprintf("%d sites, own values for %d", f.sites, f.perSite)
}

func (b *bench) manySites(ctx context.Context) error {
	s := token()
	s.images = smallImages(b.shelf, siteImages)
	w, err := b.newWorkload(ctx, s)
	if err != nil {
		return err
	}
	files, _ := fs.Sub(siteChart, "sitechart") // embedded files are always there
	if err := os.CopyFS(filepath.Join(w.dir, "sitechart"), files); err != nil {
		return err
	}
	var steps []step
	var pairs []pair
	var notes []string
	costs, few := results{}, max(2, int(100*b.shelf.scale))
	for _, perSite := range []int{1, siteAddons} {
		small, large := fleet{w, few, perSite}, fleet{w, 10 * few, perSite}
		for _, f := range []fleet{small, large} {
			note, err := b.measureFleet(ctx, f, costs)
			if err != nil {
				return fmt.Errorf("%s: %w", f.title(), err)
			}
			steps, notes = append(steps, step{name: f.title()}), append(notes, note)
		}
		pairs = append(pairs, pair{large.title(), small.title()})
	}
	defer fmt.Printf("\n%s\nAdding all but the first site left each bundle's digest alone.\n", strings.Join(notes, "\n"))
	return report(os.Stdout, steps, pairs, costs)
}

// measureFleet locks the profile with its first site, and then times locked builds of all the sites into a new directory.
func (b *bench) measureFleet(ctx context.Context, f fleet, costs results) (note string, err error) {
	if err := f.writeFleet(1); err != nil {
		return "", err
	}
	first, _, err := b.buildFleet(ctx, f)
	if err == nil {
		err = f.writeFleet(f.sites)
	}
	if err != nil {
		return "", err
	}
	var all fleetBuild
	for range b.rounds {
		var c cost
		all, c, err = b.buildFleet(ctx, f, "--locked")
		switch {
		case err != nil:
			return "", err
		case all.Digest != first.Digest:
			return "", fmt.Errorf("adding sites changed the bundle from %s to %s", first.Digest, all.Digest)
		case c.memory > maxSitesMemory:
			return "", fmt.Errorf("the build took %s of memory", bytesize.Size(c.memory))
		}
		costs[f.title()] = append(costs[f.title()], c)
	}
	var largest int64
	for _, file := range all.Sites {
		info, err := os.Stat(filepath.Join(f.dir, file.Path))
		if err != nil {
			return "", err
		}
		largest = max(largest, info.Size())
	}
	if len(all.Sites) != f.sites || largest >= maxSiteFile {
		return "", fmt.Errorf("the build wrote %d site files of up to %s", len(all.Sites), bytesize.Size(largest))
	}
	return fmt.Sprintf("%s: %d renders, site files of up to %s", f.title(), all.Renders, bytesize.Size(largest)), nil
}

func (b *bench) buildFleet(ctx context.Context, f fleet, flags ...string) (result fleetBuild, c cost, err error) {
	args := []string{"sh", "-c", `exec "$0" "$@" > result.json`, b.program("bundler"), "build", f.name() + ".yaml", "--json", "--key", plainKey}
	if c, err = (step{name: f.title(), in: f.workload, fresh: []string{"dist/" + f.name()}, args: append(args, flags...)}).run(ctx); err != nil {
		return result, c, err
	}
	data, err := os.ReadFile(filepath.Join(f.dir, "result.json"))
	if err == nil {
		err = json.Unmarshal(data, &result)
	}
	return result, c, err
}

func (f fleet) writeFleet(sites int) error {
	lines := []string{"apiVersion: bundler/v1", "name: " + f.name(), "rke2: {version: " + token().release.tag() + "}", "sites: [" + f.name() + "]", "addons:"}
	for i := range siteAddons {
		lines = append(lines, fmt.Sprintf("  - {name: app%d, namespace: app%[1]d, chart: ./sitechart, values: {image: %s}}", i, imageName(i%siteImages)))
	}
	if err := os.MkdirAll(filepath.Join(f.dir, f.name()), 0o755); err != nil {
		return err
	}
	for i := range sites {
		if err := f.write(fmt.Sprintf("%s/site%04d.yaml", f.name(), i), f.site(i)); err != nil {
			return err
		}
	}
	return f.write(f.name()+".yaml", lines)
}

func (f fleet) site(number int) []string {
	network := fmt.Sprintf("10.%d.%d", 100+number/250, number%250)
	lines := []string{
		"apiVersion: bundler/site/v1", fmt.Sprintf("name: site%04d", number),
		fmt.Sprintf("rke2: {config: {tls-san: [k8s.site%d.example.com]}}", number),
		"cluster:", "  server: " + network + ".10", "  nodes:",
	}
	for node := 1; node <= 3; node++ {
		lines = append(lines, fmt.Sprintf("    - {name: node%d, role: server, bootstrap: %t, address: %s.%[1]d/24}", node, node == 1, network))
	}
	lines = append(lines, "addons:")
	for i := range f.perSite {
		lines = append(lines, fmt.Sprintf("  - {name: app%d, values: {address: %s.%d}}", i, network, 10+i))
	}
	return lines
}
