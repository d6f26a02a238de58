package cmdutil

import (
	"context"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
)

func TestCtrlCPrintsTheRemedyForUnfinishedWork(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	command := func(*Console) *cobra.Command {
		return &cobra.Command{SilenceErrors: true, SilenceUsage: true, RunE: func(*cobra.Command, []string) error {
			interrupt()
			return failure.Unfinished{Cause: ctx.Err(), Remedy: "run this again"}
		}}
	}
	var said strings.Builder
	if code := Run(ctx, command, nil, nil, &said, &said); code != exitInterrupted || said.String() != "interrupted\nrun this again\n" {
		t.Errorf("exit %d: %q", code, said.String())
	}
}
