package plans

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/pkg/sign"
)

// Request says what to roll out, and where to write the Plans and their image.
type Request struct {
	// Payloads are the locations of a bundle, an update, or one of each.
	Payloads []string
	Connect  artifact.Connect
	Dir      string
	// Rollout lacks what Run finds out: the image's digest, RKE2's version and the trusted keys.
	Rollout Rollout
	// Archive also writes the image as an archive for each architecture.
	Archive bool
	// Force replaces files that an earlier run did not write.
	Force        bool
	NodePrograms []string
	// Keys returns the keys that sign the image, and those that must have signed the payloads.
	// It may ask for a password, so it is called after the cheap checks.
	Keys func(context.Context) (signers []*sign.Signer, trusted []*sign.PublicKey, err error)
	// KeyFiles are the files that Keys reads, which no output may replace.
	KeyFiles []string
	Stepf    func(format string, args ...any)
}

// Result is what Run has written.
type Result struct {
	Rollout Rollout
	// Carries describes the payloads in one line.
	Carries string
	// Plans, Image and Archives are paths.
	Plans, Image string
	Archives     []string
}

// Run writes the Plans and their signed image. An earlier run's output is replaced only once all of it is complete.
func Run(ctx context.Context, req Request) (Result, error) {
	inputs := append(artifact.FilesOf(req.Payloads...), userfile.OnlyFiles(slices.Concat(req.KeyFiles, req.NodePrograms)...)...)
	out := output{dir: filepath.Clean(req.Dir), guard: userfile.Guard{Inputs: inputs, Force: req.Force}, archive: req.Archive}
	payloads, err := openPayloads(ctx, req.Payloads, req.Connect)
	if err != nil {
		return Result{}, err
	}
	if err := out.check(ctx); err != nil {
		return Result{}, err
	}
	programs, err := build.FindNodePrograms(req.NodePrograms, payloads[0].arches, "the image")
	if err != nil {
		return Result{}, err
	}
	signers, trusted, err := req.Keys(ctx)
	if err != nil {
		return Result{}, err
	}
	content, err := contentOf(ctx, payloads, trusted, programs)
	if err != nil {
		return Result{}, err
	}
	rollout := req.Rollout
	rollout.RKE2 = payloads[0].version
	// Only hosts need the keys. A disk has its own in its root.
	if payloads[0].Kind == artifact.KindBundle {
		for _, key := range trusted {
			rollout.Trusted = append(rollout.Trusted, string(key.PEM()))
		}
	}
	req.Stepf("Writing the image")
	return out.write(ctx, rollout, content, signers)
}
