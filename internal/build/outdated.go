package build

import (
	"context"
	"os"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/outdated"
)

// Outdated compares a profile and its lock, if it has one, with what upstream has. It leaves o.CacheDir alone, and
// keeps what it reads in a temporary directory.
func Outdated(ctx context.Context, o Project) (outdated.Report, error) {
	dir, err := os.MkdirTemp("", "bundler-outdated-")
	if err != nil {
		return outdated.Report{}, failure.Input.Errorf("%w; set TMPDIR to a directory that can be written to", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	o.CacheDir = dir
	p, err := o.open(ctx)
	if err != nil {
		return outdated.Report{}, err
	}
	defer p.Close()
	return outdated.Check(ctx, p.profile, p.previous, p.sources)
}
