package addon

import (
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/build/addon/discover"
	"github.com/bundler/bundler/internal/build/addon/shape"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// checkShapes finds the objects that the API server would refuse, or that would not arrive as they are written.
func checkShapes(version rke2.Version, rendered []Rendered) (findings []profile.Finding) {
	var installed []kube.Object
	for _, a := range rendered {
		installed = append(installed, a.Objects...)
	}
	cluster := shape.NewCluster(version.Minor, version.HasHelm4(), installed)
	named := map[string]bool{}
	for _, a := range rendered {
		for _, o := range a.Placed {
			name := strings.TrimSuffix(fmt.Sprintf("shape/%s/%s", a.Name, o.Object), "/")
			if named[name] || !o.Direct && discover.IsTestHook(o.Object) {
				continue
			}
			if problems := a.memo.checkShape(cluster, o.Object); len(problems) > 0 {
				named[name] = true
				findings = append(findings, profile.Finding{
					Name:    name,
					Message: fmt.Sprintf("add-on %s: %s: %s: %s", a.Name, o.Place(), o.Object, strings.Join(problems, "\n    and ")),
				})
			}
		}
	}
	return findings
}
