package secretspec

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/hostunits"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

var (
	ownPaths     = []string{hostunits.NodeSettings, OwnRegistries, "/usr/lib/bundler", "/usr/local/lib/bundler", "/var/lib/bundler", layout.DataDir + "/bundler-pool"}
	volatileDirs = []string{"/dev", "/proc", "/run", "/sys", "/tmp", "/var/run"}
	// writtenByRKE2 lists the files that RKE2 replaces when it starts.
	writtenByRKE2 = []string{
		rke2.ConfigDir + "/rke2.yaml", rke2.DefaultAdmissionFile,
		layout.DataDir + "/server/token", layout.DataDir + "/server/node-token", layout.DataDir + "/server/agent-token",
	}
)

func within(name string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return strings.HasPrefix(name+"/", dir+"/") })
}

// CheckPath refuses a clean, absolute path at which a node cannot keep a secret.
func CheckPath(name string) error {
	inWay := func(needed string) bool { return within(needed, name) }
	switch {
	case name == rke2.TokenFile:
		return errors.New("a node keeps its join token here; give that with --token-file, and declare no secret for it")
	case name == rke2.ConfigFile:
		return fmt.Errorf("bundler writes this file; choose one such as %s/secret.yaml, which RKE2 merges over it", dropIns)
	case within(name, ownPaths...), path.Dir(name) == path.Dir(OwnRegistries), within(name, layout.ImagesDir, rke2.TokenFile, rke2.ConfigFile),
		strings.HasPrefix(path.Base(name), ".bundler"), name == dropIns+"/zz-bundler-join.yaml":
		return errors.New("bundler keeps its own files here; choose another path")
	case slices.Contains(writtenByRKE2, name):
		return errors.New("RKE2 writes this file when it starts; choose another path")
	case within(name, volatileDirs...):
		return errors.New("a file here would be gone after a reboot; choose a path under /etc or /var/lib")
	case slices.ContainsFunc(slices.Concat(ownPaths, []string{dropIns, layout.ImagesDir, layout.ManifestsDir}), inWay):
		return errors.New("this is a directory that the node needs; add a file's name")
	case within(name, dropIns) && (path.Dir(name) != dropIns || !hasExtension(name, ".yaml", ".yml")):
		return fmt.Errorf("RKE2 would ignore this file, since it reads only those directly in %s that end in .yaml or .yml; rename it", dropIns)
	}
	return nil
}

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(path.Ext(name)))
}

// AddonAt returns the name under which RKE2 applies the file at a path, or "" if it is not a manifest.
func AddonAt(name string) string {
	if !within(name, layout.ManifestsDir) || !hasExtension(name, ".yaml", ".yml", ".json") {
		return ""
	}
	addon, _, _ := strings.Cut(path.Base(name), ".")
	return addon
}
