package nodecli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/node/health"
	"github.com/bundler/bundler/internal/node/report"
)

const reportPatience = 20 * time.Second

type writtenReport struct {
	File string   `json:"file"`
	Size int64    `json:"size"`
	Gaps []string `json:"gaps"`
}

func newReport(con *cmdutil.Console) *cobra.Command {
	var root rootFlag
	var output string
	cmd := &cobra.Command{
		Use:   "report -o FILE",
		Short: "Write a support archive with this node's state and logs",
		Long: `Write a small tar.gz with this node's status, health, history and configuration,
and the recent logs of bundler, RKE2 and failed Helm Jobs. Tokens, keys and Secrets
are removed. It works while the cluster is down, and lists what it could not read.`,
		Example: "  bundler-node report -o report.tar.gz",
		Args:    cmdutil.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if output == "" || output == "-" {
				return cmdutil.UsageError(cmd, "missing -o: name the file to write, such as report.tar.gz")
			}
			return runReport(cmd.Context(), con, root, output)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the archive to `FILE`")
	root.register(cmd.Flags())
	return cmdutil.AddJSON(cmd)
}

func runReport(ctx context.Context, con *cmdutil.Console, root rootFlag, output string) error {
	h, err := root.openExisting()
	if err != nil {
		return err
	}
	if err := report.CheckOutput(output); err != nil {
		return err
	}
	collected, err := report.Collect(ctx, report.Options{
		Host: h, Version: cmdutil.VersionLine("bundler-node"), Now: time.Now(), Patience: reportPatience,
		Status: func(ctx context.Context) (any, error) { return readStatus(ctx, con, h) },
		Health: func(ctx context.Context) (any, error) { return health.Check(ctx, h, health.Options{}), nil },
	})
	if err != nil {
		return err
	}
	size, err := collected.Write(output)
	if err != nil {
		return err
	}
	rows := [][]string{{"report", output}, {"size", bytesize.Size(size)}}
	if gaps := len(collected.Gaps); gaps > 0 {
		rows = append(rows, []string{"lacks", words.Count(gaps, "source") + "; its README.txt says why"})
	}
	return cmdutil.PrintResult(con, writtenReport{output, size, append([]string{}, collected.Gaps...)}, rows)
}
