package buildtest

import (
	"context"

	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Run builds the profile as req says, and fills in its Project and Keys. Unlike Build, it can use a directory again, and
// returns the site files.
func (p *Project) Run(req build.Request) (build.Result, error) {
	req.Project = p.project()
	req.Keys = func(context.Context, *store.Store) (build.Keys, error) {
		return build.Keys{Signers: []*sign.Signer{p.Signer}}, nil
	}
	return build.Run(p.t.Context(), req)
}

// Lock locks the profile, as `bundler lock` does.
func (p *Project) Lock(update ...string) (build.Locked, error) {
	return build.Lock(p.t.Context(), p.project(), update)
}

// Validate checks the profile, as `bundler validate` does.
func (p *Project) Validate() (build.Valid, error) {
	project := p.project()
	return build.Validate(p.t.Context(), project.Path, project.Reporter)
}
