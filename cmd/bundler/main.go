// Bundler turns a profile into a signed, reproducible bundle for sites with no internet.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	_ "github.com/bundler/bundler/internal/base/firstgc"
	"github.com/bundler/bundler/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C then ends the program without waiting for it to tidy up.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
