package cmdutil

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/artifact/oci"
)

// BaseFlag is --base, for a command that reads all of a delta.
type BaseFlag []string

// Register adds the flag.
func (b *BaseFlag) Register(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(b), "base", nil, "take what a delta leaves out from this `BUNDLE`; repeatable")
}

// Join gives a delta its bases. Any other artifact needs none, so they are not even opened.
func (b BaseFlag) Join(ctx context.Context, con *Console, network *NetworkFlags, a Artifact) error {
	if a.Base() == nil {
		return nil
	}
	for _, arg := range b {
		base, err := a.OpenPeer(ctx, con, network, arg)
		if err == nil {
			err = a.Source.(*export.Export).Join(ctx, base.Source, base.Root)
		}
		if err != nil {
			return fmt.Errorf("--base: %w", err)
		}
	}
	return nil
}

// OpenPeer opens arg. Of a build's output folder it takes the update if a is one.
func (a Artifact) OpenPeer(ctx context.Context, con *Console, network *NetworkFlags, arg string) (Artifact, error) {
	if a.IsUpdate() {
		return OpenUpdate(ctx, con, network, arg)
	}
	return OpenArtifact(ctx, con, network, arg)
}

// Base returns what the artifact is a delta of, or nil.
func (a Artifact) Base() *export.Base { return baseOf(a.Source) }

func baseOf(src oci.Source) *export.Base {
	if e, ok := src.(*export.Export); ok {
		return e.Base
	}
	return nil
}
