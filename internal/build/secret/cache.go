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
	// rulesVersion must change whenever a rule does, to invalidate the cached results.
	rulesVersion = "secrets/v1"
	// minCached is the size below which searching a local file is faster than a cache lookup.
	minCached = 64 << 10
)

// searchOnce records the result of find for a place, and caches it under identity, which must change whenever the
// content does. An empty identity turns the cache off.
func (c *Check) searchOnce(ctx context.Context, p place, identity string, find func() (*result, error)) error {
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

// stampOf identifies a file's content without reading it, by inode and ctime, which no program can set back. The stamp
// is "" for a small file, and for one so new that it could change again within the same clock tick.
func stampOf(file *os.File) (stamp string, size int64, err error) {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return "", 0, err
	}
	changed, tick := time.Unix(stat.Ctim.Unix()), 50*time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	if stat.Size < minCached || time.Since(changed) < tick {
		return "", stat.Size, nil
	}
	return fmt.Sprintf("%d:%d:%d:%d:%d", stat.Dev, stat.Ino, stat.Size, stat.Mtim.Nano(), changed.UnixNano()), stat.Size, nil
}
