// Bundler-node installs, upgrades and rolls back RKE2 on a node from a signed bundle.
// On a disk or an installer that bundler built, it is also /init.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/bundler/bundler/internal/cli/nodecli"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/node/installer"
)

func main() {
	if initrd.IsInit() {
		installer.Main()
		initrd.Main()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal, a second one ends the program without waiting for it to clean up.
	context.AfterFunc(ctx, stop)
	os.Exit(nodecli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
