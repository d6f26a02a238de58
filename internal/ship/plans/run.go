package plans

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

// Request says what to roll out, and where to write the Plans and their image.
type Request struct {
	// Payloads are the locations of a bundle, an update, or one of each. There may be none if there are Sites.
	Payloads []string
	// Sites are the paths of site files, or of directories of them.
	Sites   []string
	Connect artifact.Connect
	Dir     string
	// Rollout lacks what Run finds out: the image's digest, RKE2's version and the trusted keys. Run may set Split.
	Rollout Rollout
	// Archive also writes the image as an archive for each architecture.
	Archive bool
	// Force replaces files that an earlier run did not write.
	Force        bool
	NodePrograms []string
	// Keys returns the keys that sign the image, and those that must have signed the payloads and the site files.
	// It may ask for a password, so it is called after the cheap checks.
	Keys func(context.Context) (signers []*sign.Signer, trusted []*sign.PublicKey, err error)
	// KeyFiles are the files that Keys reads, which no output may replace.
	KeyFiles []string
	Stepf    func(format string, args ...any)
}

// Result is what Run has written.
type Result struct {
	Rollout Rollout
	// Carries describes the payloads and the sites in one line.
	Carries string
	Sites   []site.Summary
	Arches  []rke2.Arch
	// Plans, Image and Archives are paths.
	Plans, Image string
	Archives     []string
}

// Run writes the Plans and their signed image. An earlier run's output is replaced only once all of it is complete.
func Run(ctx context.Context, req Request) (Result, error) {
	sitePaths, err := findSiteFiles(req.Sites)
	if err != nil {
		return Result{}, err
	}
	sites, err := readSites(sitePaths)
	if err != nil {
		return Result{}, err
	}
	inputs := append(artifact.FilesOf(req.Payloads...), userfile.OnlyFiles(slices.Concat(req.KeyFiles, req.NodePrograms, sitePaths)...)...)
	out := output{dir: filepath.Clean(req.Dir), guard: userfile.Guard{Inputs: inputs, Force: req.Force}, archive: req.Archive}
	payloads, err := openPayloads(ctx, req.Payloads, req.Connect)
	if err != nil {
		return Result{}, err
	}
	if err := out.check(ctx); err != nil {
		return Result{}, err
	}
	programs, err := findPrograms(req.NodePrograms, payloads)
	if err != nil {
		return Result{}, err
	}
	signers, trusted, err := req.Keys(ctx)
	if err != nil {
		return Result{}, err
	}
	content, err := contentOf(ctx, payloads, sites, trusted, programs)
	if err != nil {
		return Result{}, err
	}
	if len(sites) == 0 && payloads[0].configs[0].Sites != nil {
		req.Stepf("Each node will keep the site file that it has; --site adds new ones")
	}
	req.Stepf("Writing the image")
	return out.write(ctx, complete(req.Rollout, payloads, trusted), content, signers)
}

// findPrograms returns bundler-node for the payloads' architectures. A site file has none, so without a payload it
// returns the program for each architecture that it finds one for.
func findPrograms(given []string, payloads []payload) (map[rke2.Arch][]byte, error) {
	if len(payloads) > 0 {
		return build.FindNodePrograms(given, payloads[0].arches, "the image")
	}
	amd64, err := build.FindNodePrograms(given, []rke2.Arch{rke2.AMD64}, "the image")
	programs, lacksARM := build.FindNodePrograms(given, []rke2.Arch{rke2.ARM64}, "the image")
	if lacksARM != nil {
		return amd64, err
	}
	maps.Copy(programs, amd64)
	return programs, nil
}

// complete adds to rollout what follows from its payloads.
func complete(rollout Rollout, payloads []payload, trusted []*sign.PublicKey) Rollout {
	if len(payloads) > 0 {
		rollout.RKE2 = payloads[0].version
	}
	rollout.Split = rollout.Split || len(payloads) == 0 || payloads[0].maySplit()
	// Only hosts need the keys. A disk has its own in its root.
	if len(payloads) == 0 || payloads[0].Kind == artifact.KindBundle {
		for _, key := range trusted {
			rollout.Trusted = append(rollout.Trusted, string(key.PEM()))
		}
	}
	return rollout
}
