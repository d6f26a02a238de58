package firstboot

import (
	"context"
	"time"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/password"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/sign"
)

// Options are those of FirstBoot.
type Options struct {
	Host *host.Host
	// Node, Role and Token permanently replace the values that the disk was flashed with.
	Node  string
	Role  rke2.Role
	Token []byte
	// Password replaces the console password.
	Password password.Hash
	// Site replaces the node's site file. It is verified with Keys or, if there are none, with the root's.
	Site *site.File
	Keys []*sign.PublicKey
	// Staged is the site file to activate. GoBack returns to the one that the last renewal replaced.
	Staged *site.File
	GoBack bool
	// These are as in generation.Options.
	Secrets secretspec.Supplied
	Start   generation.Start
	Peers   []generation.Status

	Reconfigure, AllowOlder, DryRun, StageOnly, NoStart bool

	// AtBoot means that systemd will start the network and RKE2 afterwards. Otherwise a person is running the command,
	// and FirstBoot repairs the node's files and starts both itself.
	AtBoot bool
	// Arrive, if not nil, runs first and handles a change of root. It is slot.Arrive.
	Arrive       func(context.Context) error
	Now          time.Time
	Stepf, Warnf func(string, ...any)
}
