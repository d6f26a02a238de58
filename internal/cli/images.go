package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/build/addon"
	"github.com/bundler/bundler/internal/build/sites"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

type imagesOptions struct {
	json    bool
	network cmdutil.NetworkFlags
}

// imagesReport's JSON keys are a contract with scripts.
type imagesReport struct {
	Images  []imageReport `json:"images"`
	Skipped []imageReport `json:"skipped"`
}

// imageReport is one image, with the add-on or other source that names it.
type imageReport struct {
	addon.Use
	AlsoAt []string `json:"alsoAt,omitempty"`
	Reason string   `json:"reason,omitempty"` // why it is skipped
	// Sites use the image. SitesOnly means that the profile alone does not ask for it in this source.
	SiteNames []string `json:"sites,omitempty"`
	SitesOnly bool     `json:"sitesOnly,omitempty"`
}

func newImages(con *cmdutil.Console) *cobra.Command {
	var o imagesOptions
	cmd := &cobra.Command{
		Use:   "images PROFILE",
		Short: "List every image that a build would hold, and why",
		Long: `Render the add-ons, and list each image with the add-on, object and field that
ask for it. Charts and RKE2's lists are downloaded, but no image is, and the lock
is left alone. An image that only some sites need is listed with their names.`,
		Example: "  bundler images edge.yaml\n  bundler images edge.yaml --json | jq -r '.images[].ref'",
		Args:    cmdutil.Takes("PROFILE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), con, args[0]) },
	}
	cmd.Flags().BoolVar(&o.json, "json", false, "print JSON")
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *imagesOptions) run(ctx context.Context, con *cmdutil.Console, path string) error {
	project, err := projectAt(path, con, &o.network)
	if err != nil {
		return err
	}
	listing, err := build.Images(ctx, project)
	if err != nil {
		return err
	}
	report := imagesReport{Images: bySource([]imageReport{}, listing.Images, "")}
	report.Skipped = bySource([]imageReport{}, listing.Excluded, "excluded")
	report.Skipped = bySource(report.Skipped, listing.TestOnly, "test hook")
	report.Skipped = bySource(report.Skipped, listing.Absent, "absent")
	for _, images := range [][]imageReport{report.Images, report.Skipped} {
		for i, image := range images {
			images[i].SiteNames = listing.Sites[image.Ref]
		}
	}
	if o.json {
		return cmdutil.PrintJSON(con, report)
	}

	rows := [][]string{{"IMAGE", "SOURCE", "FOUND AT"}}
	for _, image := range report.Images {
		where := image.FoundAt
		if len(image.AlsoAt) > 0 {
			where += " and " + words.Count(len(image.AlsoAt), "other place")
		}
		switch {
		case image.Unused:
			where += " (no site uses it)"
		case image.Optional:
			where += " (optional)"
		case image.Guessed:
			where += " (guessed)"
		}
		if image.SitesOnly {
			where += " (" + sites.Describe(image.SiteNames, sites.FewNamed) + ")"
		}
		if image.Missing {
			where += " (missing)"
		}
		rows = append(rows, []string{image.Ref, image.Source, where})
	}
	for _, image := range report.Skipped {
		con.Stepf("skipped %s (%s): %s", image.Ref, image.Use, image.Reason)
	}
	return con.Table(rows)
}

// bySource adds a report for each image and source among uses.
func bySource(reports []imageReport, uses []addon.Use, reason string) []imageReport {
	index := map[[2]string]int{}
	for _, use := range uses {
		key := [2]string{use.Ref, use.Source}
		if i, seen := index[key]; seen {
			reports[i].AlsoAt, reports[i].SitesOnly = append(reports[i].AlsoAt, use.FoundAt), reports[i].SitesOnly && use.SiteOnly
			continue
		}
		index[key], reports = len(reports), append(reports, imageReport{Use: use, Reason: reason, SitesOnly: use.SiteOnly})
	}
	return reports
}
