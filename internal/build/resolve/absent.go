package resolve

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/build/addon/chart"
	"github.com/bundler/bundler/internal/spec/profile"
)

// checkBareUninstall judges an add-on that has turned absent and lost its source at once. Nothing
// of it is rendered, so the chart that the lock still pins must say what the uninstall would delete.
func (r *resolver) checkBareUninstall(ctx context.Context, wanted profile.Addon) []profile.Finding {
	previous := r.Previous.Addon(wanted.Name)
	if !wanted.Absent || wanted.Chart != nil || previous.Absent || previous.Chart == nil {
		return nil
	}
	reason := "the chart that the lock pins cannot be read"
	if installed, err := chart.Reopen(ctx, r.forCharts(), *previous.Chart); err == nil {
		templates := installed.ContainerTemplates()
		if len(templates) == 0 {
			return nil
		}
		reason = "its chart has one in " + templates[0]
	}
	return []profile.Finding{{
		Name: "uninstall/" + wanted.Name,
		Message: fmt.Sprintf("add-on %s: uninstalling it may delete a CRD or a namespace with all that the cluster keeps there, since %s; "+
			"leave its chart and values in the entry, so that the build can tell", wanted.Name, reason),
	}}
}
