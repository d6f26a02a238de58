package cli

import (
	"context"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
)

// guard knows the files that an export of arg reads.
func (o *exportOptions) guard(arg string) userfile.Guard {
	inputs := append([]string{o.since}, o.bases...)
	// An export may be split or joined where it lies, since the result holds all that it did.
	inPlace := o.since == "" && userfile.Same(arg, o.output) && export.Objection(arg) == ""
	if !inPlace {
		inputs = append(inputs, arg)
	}
	return userfile.Guard{Inputs: cmdutil.FilesOf(inputs...), Force: o.force}
}

// checkBaseSurvives keeps a delta from replacing the full export of its base, where
// --since names only a lock or another delta, and so that export may be the last copy.
func (o *exportOptions) checkBaseSurvives(ctx context.Context, con *cmdutil.Console, old revision, base export.Base) error {
	if o.force || old.lock == nil && old.artifact.Base() == nil || !export.Is(o.output) {
		return nil
	}
	if o.outputIs(ctx, con, base) {
		return failure.Input.Errorf("%s is the base of this delta, which is of no use without it; choose another place with -o, or pass --force if the site has the base", o.output)
	}
	return nil
}

// outputIs reports whether the file to be replaced is a full export of base.
func (o *exportOptions) outputIs(ctx context.Context, con *cmdutil.Console, base export.Base) bool {
	held, err := cmdutil.OpenArtifact(ctx, con, &o.network, o.output)
	if err != nil || held.Base() != nil {
		return false
	}
	if base.Digest != "" {
		return held.Root.Digest == base.Digest
	}
	opened, err := held.Bundle()
	if err != nil {
		return false
	}
	platforms, err := opened.Platforms(ctx)
	return err == nil && platforms[0].Layer(base.Lock).Digest == base.Lock
}

// pipe opens an output that cannot be replaced by a rename. It returns nil for a file.
func (o *exportOptions) pipe(con *cmdutil.Console) (io.Writer, error) {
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
	// macOS offers each drive as a character device too.
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) == 0, strings.HasPrefix(o.output, "/dev/rdisk"):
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
