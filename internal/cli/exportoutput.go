package cli

import (
	"context"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/export"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/delta"
)

// guard keeps the export from replacing a file that it reads.
func (o *exportOptions) guard(arg string) userfile.Guard {
	inputs := append([]string{o.since}, o.bases...)
	// An export may be split or joined in place, since the result has the same content.
	inPlace := o.since == "" && userfile.Same(arg, o.output) && export.Objection(arg) == ""
	if !inPlace {
		inputs = append(inputs, arg)
	}
	return userfile.Guard{Inputs: artifact.FilesOf(inputs...), Force: o.force}
}

// checkBaseSurvives keeps a delta from replacing the full export of its base. If --since names only a lock or
// another delta, that export may be the last copy of the base.
func (o *exportOptions) checkBaseSurvives(ctx context.Context, old delta.Revision, base export.Base) error {
	if o.force || old.Lock == nil && old.Artifact.Base() == nil || !export.Is(o.output) {
		return nil
	}
	if o.outputIs(ctx, base) {
		return failure.Input.Errorf("%s is the base of this delta, which is of no use without it; choose another place with -o, or pass --force if the site has the base", o.output)
	}
	return nil
}

// outputIs reports whether the file to be replaced is a full export of base.
func (o *exportOptions) outputIs(ctx context.Context, base export.Base) bool {
	held, err := artifact.Open(ctx, o.output, nil)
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

// pipe opens the output if it is standard output, a named pipe or a character device. It returns nil for a file.
func (o *exportOptions) pipe(con *cmdutil.Console) (io.Writer, error) {
	info, err := os.Stat(o.output)
	found := err == nil
	toStdout := o.output == "-" || found && isFile(con.Stdout, info)
	switch {
	case toStdout && con.JSON:
		return nil, failure.Input.Errorf("--json and -o %s both need standard output; give -o a file, or leave out --json", o.output)
	case toStdout && con.PrintsToTerminal():
		return nil, failure.Input.Errorf("standard output is a terminal; send it to a pipe, or give -o a file")
	case toStdout:
	case strings.HasSuffix(o.output, "/"), found && info.IsDir():
		return nil, failure.Input.Errorf("-o %s is a directory; name a file in it, such as edge.tar", o.output)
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
