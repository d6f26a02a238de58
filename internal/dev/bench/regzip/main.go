// Command regzip unpacks standard input and packs it again with Go's gzip at its default level. That is the least
// that a node can spend on a patched layer whose digest must be kept.
package main

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
)

func main() {
	if err := regzip(os.Stdout, os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "regzip:", err)
		os.Exit(1)
	}
}

func regzip(out io.Writer, in io.Reader) error {
	plain, err := gzip.NewReader(bufio.NewReaderSize(in, 256<<10))
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(out, 256<<10)
	packed := gzip.NewWriter(buffered)
	_, err = io.Copy(packed, plain)
	return errors.Join(err, packed.Close(), buffered.Flush())
}
