package cmdutil

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set with -ldflags "-X github.com/bundler/bundler/internal/cli/cmdutil.version=v1.2.3".
var version string

func newVersion(con *Console) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := io.WriteString(con.Stdout, VersionLine(cmd.Root().Name()))
			return err
		},
	}
}

// VersionLine is what the version command prints.
func VersionLine(program string) string {
	return fmt.Sprintf("%s %s %s %s/%s\n", program, programVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func programVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
