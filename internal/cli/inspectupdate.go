package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

func (o *inspectOptions) runUpdate(ctx context.Context, con *cmdutil.Console, a artifact.Artifact, signer *sign.PublicKey) error {
	u, err := a.Update()
	if err != nil {
		return err
	}
	r, err := a.DescribeUpdate(ctx)
	if err != nil {
		return err
	}
	if o.lock || o.sbom || o.trustedRoot {
		return failure.Input.Errorf("an update holds no lock, SBOM or trusted root; inspect its bundle, %s, which the same build wrote to DIR/oci", r.Bundle)
	}
	if arch := rke2.Arch(o.arch); arch != "" {
		if _, err := u.Platform(ctx, arch); err != nil {
			return err
		}
		r.Platforms = slices.DeleteFunc(r.Platforms, func(p artifact.UpdatePlatform) bool { return p.Arch != arch })
	}
	if o.json {
		return cmdutil.PrintJSON(con, r)
	}
	rows := [][]string{
		{"name", r.Name},
		{"kind", string(a.Kind)},
		{"digest", string(r.Digest)},
		{"size", bytesize.Size(r.Size)},
		{"bundle", string(r.Bundle)},
		{"OS version", fmt.Sprint(r.OSVersion)},
		{"RKE2", r.Versions.RKE2},
		{"trusts keys", words.List(r.Keys)},
	}
	if r.SecureBoot != nil {
		rows = append(rows, []string{"secure boot", r.SecureBoot.String()})
	}
	if r.TPMPolicyKey != "" {
		rows = append(rows, encryptionRow(r.TPMPolicyKey))
	}
	if r.Base != nil {
		rows = append(rows, baseRow(*r.Base))
	}
	for _, p := range r.Platforms {
		rows = append(rows, []string{string(p.Arch), fmt.Sprintf("root %s (%s), kernel %s, %s", p.RootHash.Short(), bytesize.Size(p.RootSize), p.Kernel, words.Count(p.Chunks, "chunk"))})
	}
	return con.Table(slices.Concat(rows, attestationRows(r.Attestations), [][]string{signaturesRow(r.Signatures, signer)}))
}
