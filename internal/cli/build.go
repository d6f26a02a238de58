package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/sign"
)

type buildOptions struct {
	output  string
	keys    []string
	locked  bool
	force   bool
	push    string
	formats []string
	// programs are files or folders.
	programs   []string
	secureBoot secureBootFlags
	network    cmdutil.NetworkFlags

	// push and formats, once parsed
	target *imageref.Reference
	chosen []cmdutil.Format
	disks  []diskfile.Format
}

func newBuild(con *cmdutil.Console) *cobra.Command {
	var o buildOptions
	cmd := &cobra.Command{
		Use:   "build PROFILE",
		Short: "Turn a profile into a signed bundle or disk",
		Long: `Download what a profile needs, and write it to DIR/oci as a signed bundle. The
lock is made if there is none, and changes only where the profile has. A build
that fails leaves the lock, and all that DIR holds, as they were.

--format image writes the same tree to DIR/image, as an ordinary image for COPY --from.
` + diskFormatsHelp + `
With any disk comes DIR/update, which ` + "`bundler-node upgrade`" + ` installs on running nodes.

With no --key, the first build makes a key in your config folder.`,
		Example: "  bundler build edge.yaml\n  bundler build edge.yaml --locked --key release.key --push registry.example.com/edge:v1",
		Args:    cmdutil.Takes("PROFILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.check(cmd); err != nil {
				return err
			}
			return o.run(cmd.Context(), con, args[0])
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "write into `DIR`; default: dist/<name>")
	flags.StringArrayVar(&o.keys, "key", nil, "sign with the private `KEY`: a file, env://NAME or a KMS URI; repeatable")
	flags.BoolVar(&o.locked, "locked", false, "fail rather than make or change the lock")
	flags.BoolVar(&o.force, "force", false, "let a disk replace a file that no build wrote, or a disk that has been booted")
	flags.StringVar(&o.push, "push", "", "then push the bundle to `REF`, or the image if that is the only format")
	flags.StringSliceVar(&o.formats, "format", nil, "write each `FORMAT`: oci (the default), image, "+strings.Join(diskFormatNames(), ", "))
	flags.StringArrayVar(&o.programs, "node-binary", nil, "put the bundler-node at `PATH` on disks; repeatable; default: the one beside bundler")
	o.secureBoot.register(flags)
	o.network.Register(flags)
	o.network.RegisterOffline()
	return cmd
}

// check refuses now what would otherwise fail only after the downloads.
func (o *buildOptions) check(cmd *cobra.Command) error {
	for _, name := range o.formats {
		if cmdutil.Format(name) == cmdutil.FormatUpdate {
			return cmdutil.UsageError(cmd, "an update comes with every disk; choose among --format %s, and find it in DIR/update", strings.Join(diskFormatNames(), ", "))
		}
		if !slices.Contains(cmdutil.Formats, cmdutil.Format(name)) && !slices.Contains(diskfile.Formats, diskfile.Format(name)) {
			return cmdutil.UsageError(cmd, "this bundler cannot write --format %q; choose among oci, image, %s", name, strings.Join(diskFormatNames(), ", "))
		}
	}
	for _, f := range diskfile.Formats {
		if slices.Contains(o.formats, string(f)) {
			o.disks = append(o.disks, f)
		}
	}
	for _, f := range cmdutil.Formats {
		if slices.Contains(o.formats, string(f)) || (len(o.formats) == 0 || len(o.disks) > 0) && f == cmdutil.FormatBundle {
			o.chosen = append(o.chosen, f)
		}
	}
	if len(o.disks) > 0 {
		o.chosen = append(o.chosen, cmdutil.FormatUpdate)
	}
	if err := o.secureBoot.check(cmd, len(o.disks) > 0); err != nil {
		return err
	}
	if _, err := oci.OpenLayout(o.output); o.output != "" && err == nil {
		return cmdutil.UsageError(cmd, "%s is itself an OCI layout, and -o takes the folder that is to hold oci/", o.output)
	}
	if !cmd.Flags().Changed("push") {
		return nil
	}
	if o.network.Offline {
		return cmdutil.UsageError(cmd, "--push needs the network, which %s forbids; build now, and run `bundler push` later", cmdutil.Origin(cmd.Flags(), "offline"))
	}
	ref, err := cmdutil.ParseRef(o.push)
	if err != nil {
		return fmt.Errorf("--push: %w", err)
	}
	o.target = &ref
	return nil
}

func (o *buildOptions) run(ctx context.Context, con *cmdutil.Console, path string) error {
	p, err := openProject(con, &o.network, path)
	if err != nil {
		return err
	}
	defer p.Close()
	dir := filepath.Clean(cmp.Or(o.output, filepath.Join("dist", p.profile.Name)))
	d := &disks{project: p, formats: o.disks, dir: dir, guard: o.guard(p)}
	if slices.Contains(o.disks, diskfile.ISO) {
		if err := p.profile.CheckInstaller(); err != nil {
			return err
		}
	}
	o.renewSiblings(ctx, d)
	if err := o.checkOutputs(ctx, d); err != nil {
		return err
	}
	if len(o.disks) > 0 {
		if err := d.findPrograms(o.programs); err != nil {
			return err
		}
	}
	if d.secureBoot, err = o.secureBoot.load(ctx, con); err != nil {
		return err
	}
	signers, publicKey, err := o.signers(ctx, con)
	if err != nil {
		return err
	}
	d.signers = signers
	// Unlocking a key takes 64 MiB, and the collector would let garbage grow to twice that.
	debug.FreeOSMemory()
	saved, err := o.build(ctx, p, signers, d)
	if err != nil {
		return err
	}

	first, rows, err := o.describe(ctx, dir)
	if err != nil {
		return err
	}
	rows = append(rows, d.describe()...)
	rows = append(rows, []string{"lock", saved}, []string{"downloaded", bytesize.Size(p.sources.Fetcher.Stats().Downloaded)})
	written := cmdutil.Word(o.chosen[0].Dir(dir))
	if o.target != nil {
		pointToUpdate(con, first, dir, "push")
		pushed, err := push(ctx, con, p.registries, first, *o.target)
		if err != nil {
			return fmt.Errorf("%w\nthe %s is built; to try again: bundler push %s %s", err, o.chosen[0].Noun(), written, o.target)
		}
		rows = append(rows, pushed...)
	}
	next := "bundler verify " + written
	if len(d.images) > 0 {
		next = "bundler flash " + cmdutil.Word(filepath.Join(dir, d.images[0].name)) + " DEVICE"
	}
	return con.Table(append(rows, []string{"next", next + " --key " + cmdutil.Word(publicKey)}))
}

// describe reads back what was written. It returns the first format's result, and rows of the summary.
func (o *buildOptions) describe(ctx context.Context, dir string) (first cmdutil.Artifact, rows [][]string, err error) {
	for i, f := range o.chosen {
		a, err := cmdutil.OpenLayout(ctx, f.Dir(dir), "")
		if err != nil {
			return first, nil, err
		}
		summary, err := a.Summarise(ctx)
		if err != nil {
			return first, nil, err
		}
		digestLabel := f.Noun() + " digest"
		if i == 0 {
			first, digestLabel = a, "digest"
			rows = append(rows, []string{"built", summary.Title})
		}
		rows = append(rows, []string{f.Noun(), f.Dir(dir) + " (" + bytesize.Size(summary.Size) + ")"}, []string{digestLabel, string(a.Root.Digest)})
	}
	signers, err := oci.Signers(ctx, first.Source, first.Root)
	return first, append(rows, []string{"signed by", cmdutil.ClaimedKeys(signers)}), err
}

// signers also returns what to pass to verify's --key, or a placeholder if that is not known.
func (o *buildOptions) signers(ctx context.Context, con *cmdutil.Console) (signers []*sign.Signer, publicKey string, err error) {
	if len(o.keys) == 0 {
		signer, publicKey, err := defaultSigner(ctx, con)
		return []*sign.Signer{signer}, publicKey, err
	}
	if signers, err = cmdutil.LoadSigners(ctx, con, o.keys); err != nil {
		return nil, "", err
	}
	if beside := keyPairAt(strings.TrimSuffix(o.keys[0], ".key")).public; exists(beside) && isPublicHalf(ctx, beside, signers[0]) {
		return signers, beside, nil
	}
	return signers, "PUBLIC_KEY", nil
}
