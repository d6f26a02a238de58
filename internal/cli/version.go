package cli

import (
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set with -ldflags "-X github.com/bundler/bundler/internal/cli.version=v1.2.3".
var version string

func newVersion(con *console) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print bundler's version",
		Args:  takes(),
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(con.stdout, versionLine())
			return err
		},
	}
}

func versionLine() string {
	return fmt.Sprintf("bundler %s %s %s/%s\n", programVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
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
