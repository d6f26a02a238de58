package main

import (
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/bundler/bundler/pkg/store"
)

// packer compresses files and keeps them in dir from one run to the next, since packing a workload takes minutes.
type packer struct {
	dir string
	// level is zstd's.
	level int
}

// packed is a compressed tar archive on this machine.
type packed struct {
	store.Blob
	// Plain is the archive before compression.
	Plain store.Blob
	// Go is the version that packed it, since Go's gzip does not promise the same bytes in every version.
	Go   string
	file string
}

// A compressor is a command that compresses its standard input. The empty one is Go's gzip at its default level,
// as in BuildKit and Docker.
type compressor []string

var (
	goGzip  = compressor{}
	gnuGzip = compressor{"gzip", "--no-name"}
)

// zstd has the window of RKE2's own archives.
func (p packer) zstd() compressor {
	return compressor{"zstd", "-q", "-T0", fmt.Sprint("-", p.level), "--long=25"}
}

func (p packer) tar(ctx context.Context, with compressor, t tarFile) (packed, error) {
	return pack(ctx, p, with, t, t.writeTo)
}

// pack compresses what write writes, unless that has been done. The recipe must name all that goes into it.
func pack[R any](ctx context.Context, p packer, with compressor, recipe R, write func(io.Writer) error) (packed, error) {
	key, err := json.Marshal(struct {
		With   compressor
		Recipe R
	}{with, recipe})
	if err != nil {
		return packed{}, err
	}
	result := packed{file: filepath.Join(p.dir, store.BlobOf(key).Digest.Hex())}
	if result.recall() {
		return result, nil
	}
	if err := result.fill(ctx, with, write); err != nil {
		return result, err
	}
	note, err := json.Marshal(result)
	if err != nil {
		return result, err
	}
	return result, os.WriteFile(result.noteFile(), note, 0o644)
}

// noteFile holds the digests and sizes of a file that is complete.
func (p *packed) noteFile() string { return p.file + ".json" }

// recall reads the note of an earlier run, and reports whether that run's file will do.
func (p *packed) recall() bool {
	note, err := os.ReadFile(p.noteFile())
	if err != nil || json.Unmarshal(note, p) != nil || p.Go != runtime.Version() {
		return false
	}
	info, err := os.Stat(p.file)
	return err == nil && info.Size() == p.Size
}

func (p *packed) fill(ctx context.Context, with compressor, write func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(p.file), "part-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	var outer, inner store.Hasher
	out := bufio.NewWriterSize(io.MultiWriter(file, &outer), 256<<10)
	err = with.run(ctx, out, func(w io.Writer) error { return write(io.MultiWriter(w, &inner)) })
	if err := errors.Join(err, out.Flush(), file.Chmod(0o644), file.Close()); err != nil {
		return err
	}
	p.Blob, p.Plain, p.Go = outer.Blob(), inner.Blob(), runtime.Version()
	return os.Rename(file.Name(), p.file)
}

func (c compressor) run(ctx context.Context, out io.Writer, write func(io.Writer) error) error {
	if len(c) == 0 {
		zip := gzip.NewWriter(out)
		return errors.Join(ctx.Err(), write(zip), zip.Close())
	}
	cmd := exec.CommandContext(ctx, c[0], c[1:]...)
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	return errors.Join(write(in), in.Close(), cmd.Wait())
}
