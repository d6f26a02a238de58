package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/build/addon"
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
}

func newImages(con *cmdutil.Console) *cobra.Command {
	var o imagesOptions
	cmd := &cobra.Command{
		Use:   "images PROFILE",
		Short: "List every image that a build would hold, and why",
		Long: `Render the add-ons, and list each image with the add-on, object and field that
ask for it. Charts and RKE2's lists are downloaded, but no image is, and the lock
is left alone.`,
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
	if o.json {
		return cmdutil.PrintJSON(con, report)
	}

	rows := [][]string{{"IMAGE", "SOURCE", "FOUND AT"}}
	for _, image := range report.Images {
		where := image.FoundAt
		if len(image.AlsoAt) > 0 {
			where += " and " + words.Count(len(image.AlsoAt), "other place")
		}
		if image.Optional {
			where += " (optional)"
		} else if image.Guessed {
			where += " (guessed)"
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
			reports[i].AlsoAt = append(reports[i].AlsoAt, use.FoundAt)
			continue
		}
		index[key], reports = len(reports), append(reports, imageReport{Use: use, Reason: reason})
	}
	return reports
}
