package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/delta"
	"github.com/bundler/bundler/pkg/store"
)

type exportOptions struct {
	output, since, split, scratchDir string
	force, patch                     bool
	bases                            cmdutil.BaseFlag
	network                          cmdutil.NetworkFlags
}

type exportReport struct {
	Title  string       `json:"title"`
	Digest store.Digest `json:"digest"`
	File   string       `json:"file"`
	Size   int64        `json:"size"`
	Parts  []string     `json:"parts,omitempty"`
	Base   *export.Base `json:"base,omitempty"`
	Saved  int64        `json:"saved,omitempty"`
	// Patchable is set if --patch would save much.
	Patchable int64 `json:"patchable,omitempty"`
}

func newExport(con *cmdutil.Console) *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export BUNDLE -o FILE",
		Short: "Pack a bundle into one file, parts of one, a delta or a patch",
		Long: `Write the bundle and its signatures as one tar of an OCI layout, the same bytes
every time. Each byte is hashed on the way. An earlier export of that name is
replaced only once the new one is whole, and any other file only with --force.

With --patch, a delta describes each changed program by its old version, which
makes it many times smaller. Only a node can install such a patch: apply,
upgrade and plans take it, and import and push do not.

` + cmdutil.ImageHelp,
		Example: `  bundler export dist/edge -o /media/usb/edge.tar --split 4G
  bundler export dist/edge -o update.tar --since last-month/edge.lock
  bundler export dist/edge -o patch.tar --since last-month/edge --patch
  bundler export dist/edge/update -o v2.tar --since last-month/edge
  bundler export dist/edge -o - | ssh site bundler import - /srv/edge --key release.pub`,
		Args: cmdutil.Takes("BUNDLE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, flag := range []string{"since", "split", "scratch-dir"} {
				if cmd.Flags().Changed(flag) && cmd.Flag(flag).Value.String() == "" {
					return cmdutil.UsageError(cmd, "--%s is empty", flag)
				}
			}
			if o.patch && o.since == "" {
				return cmdutil.UsageError(cmd, "--patch needs --since, with the bundle or the update that the nodes run")
			}
			if o.output == "" {
				return cmdutil.UsageError(cmd, "missing -o: name the file to write, or - for standard output")
			}
			return o.run(cmd.Context(), con, args[0])
		},
	}
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "write to `FILE`, or - for standard output")
	cmd.Flags().StringVar(&o.since, "since", "", "leave out what `OLD` holds: a bundle that the site has, or that bundle's lock; for an update, the one that its nodes run")
	cmd.Flags().BoolVar(&o.patch, "patch", false, "with --since, carry only the differences within changed files; OLD must be whole, and no lock")
	cmd.Flags().StringVar(&o.scratchDir, "scratch-dir", "", "with --patch, unpack what changed in `DIR`; default: $TMPDIR, or /var/tmp")
	cmd.Flags().StringVar(&o.split, "split", "", "write parts of at most `SIZE`, which FILE then lists; 4G and fat32 both fit FAT32")
	cmd.Flags().BoolVar(&o.force, "force", false, "replace a FILE that is no export or is the base of this delta; export a bundle that has no signature")
	o.bases.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmdutil.AddJSON(cmd)
}

func (o *exportOptions) run(ctx context.Context, con *cmdutil.Console, arg string) error {
	partSize, err := o.partSize(con)
	if err != nil {
		return err
	}
	pipe, err := o.pipe(con)
	if err != nil {
		return err
	}
	a, err := artifact.Open(ctx, arg, o.network.Connector(con))
	if err != nil {
		return err
	}
	summary, err := a.Summarise(ctx)
	if err != nil {
		return err
	}
	if err := export.RefusePatch(a.Source); err != nil {
		return err
	}
	pointToUpdate(con, a, arg, "export")
	if _, err := a.JoinBases(ctx, o.bases, o.network.Connector(con)); err != nil {
		return err
	}
	old, since, err := o.openSince(ctx, con, a)
	if err != nil {
		return err
	}
	plan, err := export.NewPlan(ctx, a.Source, a.Root, since)
	if err != nil {
		return err
	}
	if !plan.Signed && !o.force {
		return failure.Input.Errorf("%s has no signature, so sites would refuse it, and an export cannot be signed; add one with `bundler sign`, or pass --force to export it as it is", arg)
	}
	if o.patch && pipe == nil {
		// A patch takes minutes to make, so do not wait for Save to refuse the file.
		if _, err := export.Target(o.output, o.guard(arg)); err != nil {
			return err
		}
	}
	if o.patch {
		release, err := o.addPatch(ctx, con, old, a, since)
		if err != nil {
			return err
		}
		defer func() { _ = release() }()
		if plan, err = export.NewPlan(ctx, a.Source, a.Root, since); err != nil {
			return err
		}
	}
	patchable, err := o.patchable(ctx, old, a, plan)
	if err != nil {
		return err
	}

	var parts []string
	if progress := cmdutil.SlowProgress(con, "wrote"); pipe == nil {
		parts, err = plan.Save(ctx, o.output, partSize, o.guard(arg), progress)
	} else {
		err = plan.Stream(ctx, pipe, progress)
	}
	if err != nil {
		return err
	}
	report := exportReport{Title: summary.Title, Digest: a.Root.Digest, File: o.output, Size: plan.Size, Parts: parts, Patchable: patchable}
	rows := [][]string{{"exported", summary.Title}, {"file", o.output + " (" + bytesize.Size(plan.Size) + ")"}}
	if len(parts) > 0 {
		rows[1][1] = fmt.Sprintf("%s, which lists %s (%s); carry it with them", o.output, words.Count(len(parts), "part"), bytesize.Size(plan.Size))
	}
	if since != nil {
		saved := max(plan.Whole-plan.Size, 0)
		report.Base, report.Saved = &since.Base, saved
		rows = append(rows, baseRow(since.Base),
			[]string{"saved", fmt.Sprintf("%s of %s (%d%%)", bytesize.Size(saved), bytesize.Size(plan.Whole), 100*saved/plan.Whole)})
	}
	if patchable > 0 {
		rows = append(rows, patchRow(old, patchable))
	}
	if pipe == con.Stdout {
		con = &cmdutil.Console{Stdout: con.Stderr}
	}
	return cmdutil.PrintResult(con, report, append(rows, []string{"digest", string(a.Root.Digest)}))
}

func (o *exportOptions) openSince(ctx context.Context, con *cmdutil.Console, next artifact.Artifact) (old delta.Revision, _ *export.Since, err error) {
	if o.since == "" {
		return old, nil, nil
	}
	old, err = delta.OpenRevision(ctx, o.since, next, o.network.Connector(con))
	if err != nil {
		return old, nil, fmt.Errorf("--since: %w", err)
	}
	base, err := old.BaseOf(ctx, next, con.Warnf)
	if err != nil {
		return old, nil, fmt.Errorf("--since: %w", err)
	}
	for _, what := range base.Unlisted {
		con.Warnf("%s travels whole, since %s does not list its blobs; --since with the old bundle would carry only what changed", what, o.since)
	}
	since := &export.Since{Base: export.Base{Digest: base.Root, Lock: base.Lock}, Holds: base.Holds}
	if o.output == "-" || userfile.Same(o.output, o.since) {
		return old, since, nil
	}
	return old, since, o.checkBaseSurvives(ctx, old, since.Base)
}

func (o *exportOptions) partSize(con *cmdutil.Console) (int64, error) {
	if o.split == "" {
		return 0, nil
	}
	if strings.EqualFold(o.split, "fat32") {
		return export.FAT32, nil
	}
	switch size, err := bytesize.Parse(o.split); {
	case err != nil:
		return 0, fmt.Errorf("--split: %w", err)
	case size == 0:
		return 0, failure.Input.Errorf("--split is 0; give the size of a part, such as 4G")
	case size == export.FAT32+1:
		return export.FAT32, nil
	case size > export.FAT32:
		con.Warnf("parts of %s do not fit FAT32; --split 4G does", bytesize.Size(size))
		fallthrough
	default:
		return size, nil
	}
}
