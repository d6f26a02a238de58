package cli

import (
	"context"
	"io"
	"io/fs"
	"os"
)

func isFile(stream io.Writer, info fs.FileInfo) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	own, err := file.Stat()
	return err == nil && os.SameFile(own, info)
}

// interruptible lets Ctrl-C end a read of a pipe whose writer has gone quiet.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	in, out := io.Pipe()
	context.AfterFunc(ctx, func() { _ = out.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.CopyBuffer(out, struct{ io.Reader }{r}, make([]byte, 256<<10))
		_ = out.CloseWithError(err)
	}()
	return in
}
