package cmdutil

import (
	"fmt"
	"io"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/version"
)

func newVersion(con *Console) *cobra.Command {
	return AddJSON(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  Takes(),
		RunE:  func(cmd *cobra.Command, _ []string) error { return printVersion(con, cmd) },
	})
}

// addVersionFlag stands in for cobra's own --version, so that the flag prints what the version command does.
func addVersionFlag(con *Console, root *cobra.Command) {
	wanted, otherwise := root.Flags().BoolP("version", "v", false, "print the version"), root.RunE
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if *wanted {
			return printVersion(con, cmd)
		}
		return otherwise(cmd, args)
	}
}

type versionReport struct {
	Program string `json:"program"`
	Version string `json:"version"`
	Go      string `json:"go"`
	OS      string `json:"os"`
	Arch    string `json:"arch"`
}

func printVersion(con *Console, cmd *cobra.Command) error {
	if con.JSON {
		return PrintJSON(con, versionReport{cmd.Root().Name(), version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH})
	}
	_, err := io.WriteString(con.Stdout, VersionLine(cmd.Root().Name()))
	return err
}

// VersionLine is what the version command prints.
func VersionLine(program string) string {
	return fmt.Sprintf("%s %s %s %s/%s\n", program, version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
