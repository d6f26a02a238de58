package cli

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/bytesize"
	"github.com/bundler/bundler/internal/cli/shell"
	"github.com/bundler/bundler/internal/export"
	"github.com/bundler/bundler/internal/failure"
)

type exportOptions struct {
	output, since, split string
	bases                shell.BaseFlag
	network              shell.NetworkFlags
}

func newExport(con *shell.Console) *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export BUNDLE -o FILE",
		Short: "Pack a bundle into one file, parts of one, or a delta",
		Long: `Write the bundle and its signatures as one tar of an OCI layout, the same bytes
every time. Each byte is hashed on the way. An earlier export of that name is
replaced only once the new one is whole.

` + shell.ImageHelp,
		Example: `  bundler export dist/edge -o /media/usb/edge.tar --split 4G
  bundler export dist/edge -o update.tar --since last-month/edge.lock
  bundler export dist/edge/update -o v2.tar --since last-month/edge
  bundler export dist/edge -o - | ssh site bundler import - /srv/edge --key release.pub`,
		Args: shell.Takes("BUNDLE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, flag := range []string{"since", "split"} {
				if cmd.Flags().Changed(flag) && cmd.Flag(flag).Value.String() == "" {
					return shell.UsageError(cmd, "--%s is empty", flag)
				}
			}
			if o.output == "" {
				return shell.UsageError(cmd, "missing -o: name the file to write, or - for standard output")
			}
			return o.run(cmd.Context(), con, args[0])
		},
	}
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "write to `FILE`, or - for standard output")
	cmd.Flags().StringVar(&o.since, "since", "", "leave out what `OLD` holds: a bundle that the site has, or that bundle's lock; for an update, the one that its nodes run")
	cmd.Flags().StringVar(&o.split, "split", "", "write parts of at most `SIZE`, which FILE then lists; 4G and fat32 both fit FAT32")
	o.bases.Register(cmd.Flags())
	o.network.Register(cmd.Flags())
	o.network.RegisterOffline()
	return cmd
}

func (o *exportOptions) run(ctx context.Context, con *shell.Console, arg string) error {
	partSize, err := o.partSize(con)
	if err != nil {
		return err
	}
	pipe, err := o.pipe(con)
	if err != nil {
		return err
	}
	a, err := shell.OpenArtifact(ctx, con, &o.network, arg)
	if err != nil {
		return err
	}
	summary, err := a.Summarise(ctx)
	if err != nil {
		return err
	}
	pointToUpdate(con, a, arg, "export")
	if err := o.bases.Join(ctx, con, &o.network, a); err != nil {
		return err
	}
	since, err := o.openSince(ctx, con, a)
	if err != nil {
		return err
	}
	plan, err := export.NewPlan(ctx, a.Source, a.Root, since)
	if err != nil {
		return err
	}
	if !plan.Signed {
		warnOfNoSignature(con)
	}

	var parts []string
	if progress := shell.SlowProgress(con, "wrote"); pipe == nil {
		parts, err = plan.Save(ctx, o.output, partSize, progress)
	} else {
		err = plan.Stream(ctx, pipe, progress)
	}
	if err != nil {
		return err
	}
	rows := [][]string{{"exported", summary.Title}, {"file", o.output + " (" + bytesize.Size(plan.Size) + ")"}}
	if len(parts) > 0 {
		rows[1][1] = fmt.Sprintf("%s, which lists %s (%s); carry it with them", o.output, shell.Count(len(parts), "part"), bytesize.Size(plan.Size))
	}
	if since != nil {
		saved := max(plan.Whole-plan.Size, 0)
		rows = append(rows, []string{"delta since", since.String()},
			[]string{"saved", fmt.Sprintf("%s of %s (%d%%)", bytesize.Size(saved), bytesize.Size(plan.Whole), 100*saved/plan.Whole)})
	}
	if pipe == con.Stdout {
		con = &shell.Console{Stdout: con.Stderr}
	}
	return con.Table(append(rows, []string{"digest", string(a.Root.Digest)}))
}

func (o *exportOptions) openSince(ctx context.Context, con *shell.Console, next shell.Artifact) (*export.Since, error) {
	if o.since == "" {
		return nil, nil
	}
	old, err := openRevision(ctx, con, &o.network, o.since, next.OpenPeer)
	if err != nil {
		return nil, fmt.Errorf("--since: %w", err)
	}
	base, err := old.base(ctx, con, next)
	if err != nil {
		return nil, fmt.Errorf("--since: %w", err)
	}
	for _, what := range base.Unlisted {
		con.Warnf("%s travels whole, since %s does not list its blobs; --since with the old bundle would carry only what changed", what, o.since)
	}
	return &export.Since{Base: export.Base{Digest: base.Root, Lock: base.Lock}, Holds: base.Holds}, nil
}

func (o *exportOptions) partSize(con *shell.Console) (int64, error) {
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

// pipe opens an output that cannot be replaced by a rename. It returns nil for a file.
func (o *exportOptions) pipe(con *shell.Console) (io.Writer, error) {
	info, err := os.Stat(o.output)
	found := err == nil
	toStdout := o.output == "-" || found && isFile(con.Stdout, info)
	switch {
	case toStdout && con.PrintsToTerminal():
		return nil, failure.Input.Errorf("standard output is a terminal; send it to a pipe, or give -o a file")
	case toStdout:
	case strings.HasSuffix(o.output, "/"), found && info.IsDir():
		return nil, failure.Input.Errorf("-o %s is a folder; name a file in it, such as edge.tar", o.output)
	case export.IsPart(o.output):
		return nil, failure.Input.Errorf("-o %s is named like a part of a split export; choose another name", o.output)
	case !found || info.Mode().IsRegular():
		return nil, nil
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) == 0:
		return nil, failure.Input.Errorf("-o %s is neither a file nor a pipe; if it is a drive, mount it and name a file on it", o.output)
	}
	switch {
	case o.split != "":
		return nil, failure.Input.Errorf("--split writes several files, and -o %s is a pipe or a device; give -o a file", o.output)
	case toStdout:
		return con.Stdout, nil
	}
	pipe, err := os.OpenFile(o.output, os.O_WRONLY, 0)
	return pipe, failure.Input.Mark(err)
}

func warnOfNoSignature(con *shell.Console) {
	con.Warnf("the bundle has no signature, so sites will refuse it; `bundler sign` adds one")
}
