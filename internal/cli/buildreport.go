package cli

import (
	"path/filepath"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/build/sites"
	"github.com/bundler/bundler/pkg/store"
)

// buildReport's JSON keys are a contract with scripts.
type buildReport struct {
	Name string `json:"name"`
	// Path and Digest are those of the first of Layouts.
	Path       string           `json:"path"`
	Digest     store.Digest     `json:"digest"`
	Layouts    []builtLayout    `json:"layouts"`
	Disks      []builtDisk      `json:"disks"`
	Sites      []build.SiteFile `json:"sites"`
	Keys       []string         `json:"keys"`
	Lock       builtLock        `json:"lock"`
	Downloaded int64            `json:"downloaded"`
	// Renders counts the times that the templates of a chart have run, if the profile has sites.
	Renders int    `json:"renders,omitempty"`
	Pushed  string `json:"pushed,omitempty"`
}

type builtLayout struct {
	Kind   string       `json:"kind"`
	Path   string       `json:"path"`
	Digest store.Digest `json:"digest"`
}

type builtDisk struct {
	Path      string       `json:"path"`
	Digest    store.Digest `json:"digest"`
	DriveSize int64        `json:"driveSize"`
	Kernel    string       `json:"kernel"`
}

type builtLock struct {
	Path    string `json:"path"`
	Changed bool   `json:"changed"`
}

func reportBuild(result build.Result) buildReport {
	report := buildReport{
		Name: result.Profile.Name, Path: result.Layouts[0].Dir, Digest: result.Layouts[0].Root.Digest,
		Disks: []builtDisk{}, Sites: append([]build.SiteFile{}, result.SiteFiles...),
		Lock: builtLock{result.LockPath, result.Changed}, Downloaded: result.Downloaded, Renders: result.Renders,
	}
	for _, layout := range result.Layouts {
		report.Layouts = append(report.Layouts, builtLayout{layout.Kind.Noun(), layout.Dir, layout.Root.Digest})
	}
	for _, disk := range result.Disks {
		report.Disks = append(report.Disks, builtDisk(disk))
	}
	for _, signer := range result.Keys.Signers {
		report.Keys = append(report.Keys, signer.PublicKey().ID())
	}
	return report
}

func siteFileRows(files []build.SiteFile) [][]string {
	if len(files) == 0 {
		return nil
	}
	var changed []string
	for _, file := range files {
		if file.Changed {
			changed = append(changed, file.Name)
		}
	}
	return [][]string{{"sites", words.Count(len(files), "site file") + " in " + filepath.Dir(files[0].Path) + describeChanged(changed)}}
}

// lockedSiteRows is the part of a lock's summary that is about sites.
func lockedSiteRows(result build.Locked) [][]string {
	if len(result.Sites) == 0 {
		return nil
	}
	var changed []string
	for _, each := range result.Sites {
		if each.Changed {
			changed = append(changed, each.Name)
		}
	}
	return [][]string{{"sites", words.Count(len(result.Sites), "site") + " in " + result.RevisionsPath + describeChanged(changed)}}
}

func describeChanged(names []string) string {
	if len(names) == 0 {
		return " (none changed)"
	}
	return " (new or changed: " + sites.List(names, sites.MaxNamed) + ")"
}
