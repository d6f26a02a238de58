// Command floor does the least that a verifying download or copy can: one pass of
// read, SHA-256 and write. The benchmarks hold bundler against it.
//
//	floor [-jobs N] [-sync] LIST DIR
//
// Each line of LIST is a SHA-256 in hex, two spaces, and a URL or a file.
package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

func main() {
	jobs := flag.Int("jobs", 4, "files at once")
	sync := flag.Bool("sync", false, "wait until each file is on the disk")
	flag.Parse()
	if err := takeAll(flag.Arg(0), flag.Arg(1), *jobs, *sync); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
}

func takeAll(list, dir string, jobs int, sync bool) error {
	text, err := os.ReadFile(list)
	if err := cmp.Or(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(jobs)
	for line := range strings.Lines(string(text)) {
		sum, source, _ := strings.Cut(strings.TrimSpace(line), "  ")
		group.Go(func() error { return take(source, sum, dir, sync) })
	}
	return group.Wait()
}

func take(source, sum, dir string, sync bool) error {
	in, err := open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(filepath.Join(dir, sum+".part"))
	if err != nil {
		return err
	}
	hash := sha256.New()
	// The wrapper hides a file's WriteTo, which would ignore the buffer.
	_, err = io.CopyBuffer(io.MultiWriter(out, hash), struct{ io.Reader }{in}, make([]byte, 256<<10))
	if sync && err == nil {
		err = out.Sync()
	}
	if err := errors.Join(err, out.Close()); err != nil {
		return err
	}
	if got := fmt.Sprintf("%x", hash.Sum(nil)); got != sum {
		return fmt.Errorf("%s has the SHA-256 %s, not %s", source, got, sum)
	}
	return os.Rename(out.Name(), filepath.Join(dir, sum))
}

func open(source string) (io.ReadCloser, error) {
	if !strings.HasPrefix(source, "http://") {
		return os.Open(source)
	}
	resp, err := http.Get(source)
	if err != nil {
		return nil, err
	}
	return resp.Body, nil
}
