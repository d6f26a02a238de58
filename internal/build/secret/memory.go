package secret

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// rulesVersion must change with any rule, so that what earlier rules passed is searched again.
	rulesVersion = "secrets/v1"
	// minRemembered is the size below which a local file is quicker to search than to look up.
	minRemembered = 64 << 10
	maxResult     = 16 << 20
)

// remembered records what find gives for a place, or what it gave for the same content in an
// earlier build. identity stands for the content; if it is "", nothing is remembered.
func (c *Check) remembered(ctx context.Context, p place, identity string, find func() (*result, error)) error {
	found, err := c.recall(ctx, p.name, identity, find)
	if err == nil {
		c.add(p, found)
	}
	return err
}

func (c *Check) recall(ctx context.Context, name, identity string, find func() (*result, error)) (*result, error) {
	tag, keeps := rulesVersion+"/"+identity+"/"+name, c.blobs != nil && identity != ""
	if keeps {
		found, ok := c.stored(tag)
		if ok {
			return found, nil
		}
	}
	found, err := find()
	if err != nil {
		return nil, err
	}
	// The search of an archive ends without an error when it is interrupted.
	if ctx.Err() != nil || !keeps {
		return found, ctx.Err()
	}
	data, err := json.Marshal(found)
	if err != nil {
		return nil, err
	}
	blob, err := c.blobs.Put(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return found, c.blobs.SetTag(tag, blob.Digest)
}

func (c *Check) stored(tag string) (*result, bool) {
	digest, ok := c.blobs.Tag(tag)
	if !ok {
		return nil, false
	}
	var found result
	data, err := c.blobs.Read(digest, maxResult)
	return &found, err == nil && json.Unmarshal(data, &found) == nil
}

// stampOf identifies a file's content without reading it, by the time of its last change, which no
// program can set back. The stamp is "" for a small file, and for one that may change again within the same tick.
func stampOf(file *os.File) (stamp string, size int64, err error) {
	var stat unix.Stat_t
	err = unix.Fstat(int(file.Fd()), &stat)
	if err != nil {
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
