package secret

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/build/derived"
)

const (
	// rulesVersion must change with any rule, so that what earlier rules passed is searched again.
	rulesVersion = "secrets/v1"
	// minRemembered is the size below which a local file is quicker to search than to look up.
	minRemembered = 64 << 10
)

// remembered records what find gives for a place, or what it gave for the same content in an
// earlier build. identity stands for the content; if it is "", nothing is remembered.
func (c *Check) remembered(ctx context.Context, p place, identity string, find func() (*result, error)) error {
	tag, cached := rulesVersion+"/"+identity+"/"+p.name, c.blobs != nil && identity != ""
	if cached {
		if found, ok := derived.Load[result](c.blobs, tag); ok {
			c.add(p, &found)
			return nil
		}
	}
	found, err := find()
	// An interrupted search of an archive returns no error, and its partial result must not be cached.
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	c.add(p, found)
	if !cached {
		return nil
	}
	return derived.Save(c.blobs, tag, found)
}

// stampOf identifies a file's content without reading it, by the time of its last change, which no
// program can set back. The stamp is "" for a small file, and for one that may change again within the same tick.
func stampOf(file *os.File) (stamp string, size int64, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return "", 0, err
	}
	changed, tick := time.Unix(stat.Ctim.Unix()), 50*time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	if stat.Size < minRemembered || time.Since(changed) < tick {
		return "", stat.Size, nil
	}
	return fmt.Sprintf("%d:%d:%d:%d:%d", stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano(), changed.UnixNano()), stat.Size, nil
}
