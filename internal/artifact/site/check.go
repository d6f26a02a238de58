package site

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/layout"
)

var (
	namePattern = regexp.MustCompile(`^[a-z0-9]([-_.a-z0-9]{0,61}[a-z0-9])?$`)
	// networkFile matches the HelmChartConfig of a network provider.
	networkFile = regexp.MustCompile(`^` + regexp.QuoteMeta(layout.ManifestsDir) + `/rke2-(canal|calico|cilium|flannel)-config\.yaml$`)
)

// check refuses content that no build writes. Names become parts of paths, and files are written as root.
func (s *Site) check() error {
	for _, name := range slices.Concat([]string{s.Profile, s.Name}, slices.Sorted(maps.Keys(s.Addons))) {
		if !namePattern.MatchString(name) {
			return fmt.Errorf("%.80q is not a name", name)
		}
	}
	if s.Revision < 0 {
		return errors.New("its revision is negative")
	}
	for name, addon := range s.Addons {
		if addon.Values != nil && !bytes.HasPrefix(addon.Values, []byte("{")) {
			return fmt.Errorf("the values of %s are not a map", name)
		}
	}
	roles := []rke2.Role{s.Role}
	for _, node := range s.Cluster.Nodes {
		if !inventory.IsDNSName(node.Name) {
			return fmt.Errorf("%.80q is not a node's name", node.Name)
		}
		roles = append(roles, node.Role)
	}
	for _, network := range s.Cluster.Networks() {
		if err := network.CheckText(); err != nil {
			return fmt.Errorf("a node's network has %w", err)
		}
	}
	for _, file := range s.Files {
		if file.Path != rke2.RegistriesFile && file.Path != secretspec.OwnRegistries && !networkFile.MatchString(file.Path) {
			return fmt.Errorf("a site cannot replace %.200q", file.Path)
		}
		roles = append(roles, file.Role)
	}
	for _, role := range roles {
		if role != "" && role != rke2.Server && role != rke2.Agent {
			return fmt.Errorf("%.40q is not a role", role)
		}
	}
	return nil
}
