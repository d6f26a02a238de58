package cli

import (
	"context"
	"fmt"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/sign"
)

// readSites reads them all, so that a damaged file stops the command before it has changed any.
func readSites(paths []string) (files []*site.File, _ error) {
	for _, path := range paths {
		f, err := site.Read(path)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	return files, nil
}

// signSite rewrites a site file only if it gains a signature.
func signSite(ctx context.Context, path string, f *site.File, signers []*sign.Signer) (made []signatureReport, _ error) {
	changed := false
	for _, signer := range signers {
		before := len(f.ClaimedKeyIDs())
		if err := f.Sign(ctx, []*sign.Signer{signer}); err != nil {
			return nil, err
		}
		added := len(f.ClaimedKeyIDs()) > before
		changed = changed || added
		made = append(made, signatureReport{Digest: f.Digest, KeyID: signer.PublicKey().ID(), Added: added, File: path, Site: f.Name})
	}
	if !changed {
		return made, nil
	}
	data, err := f.Encode()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if err := userfile.Write(path, data); err != nil {
		return nil, failure.Input.Errorf("cannot sign %s: %w; copy it to a directory that you can write to", path, err)
	}
	return made, nil
}
