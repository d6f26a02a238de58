package squashfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
)

const (
	batchSize = 4 * blockSize
	// storedRaw is set in the size of a block that is stored uncompressed. A size of 0 means a hole.
	storedRaw = 1 << 24
)

var zeros [blockSize]byte

// workers is capped so that memory use does not grow with the number of CPUs.
func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// batch is a few blocks of one file, or one fragment block if file is nil.
type batch struct {
	file   *inode
	data   []byte // what was read, and after pack what is stored
	sizes  []uint32
	sparse uint64
	packed chan struct{}
}

// pipeline passes a fixed number of batches from one reader, through the workers, to one writer.
// Each channel has room for them all, so no send blocks.
type pipeline struct {
	free, work, ordered chan *batch
	shared              *batch // the fragment block being filled
}

func writeData(ctx context.Context, out *output, encoder *zstd.Encoder, files []*inode) ([]fragment, error) {
	count := 8 + 4*workers()
	p := &pipeline{free: make(chan *batch, count), work: make(chan *batch, count), ordered: make(chan *batch, count)}
	for range count {
		p.free <- &batch{packed: make(chan struct{}, 1)}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(p.work)
		defer close(p.ordered)
		for _, file := range files {
			if err := p.read(ctx, file); err != nil {
				return fmt.Errorf("put %q in the root filesystem: %w", file.path, err)
			}
		}
		return nil
	})
	for range workers() {
		group.Go(func() error {
			scratch := make([]byte, 0, 2*blockSize)
			for b := range p.work {
				b.pack(encoder, scratch)
				b.packed <- struct{}{}
			}
			return nil
		})
	}
	var fragments []fragment
	group.Go(func() error {
		for b := range p.ordered {
			<-b.packed
			if file := b.file; file == nil {
				fragments = append(fragments, fragment{out.offset, b.sizes[0]})
			} else {
				if len(file.blocks) == 0 {
					file.start = out.offset
				}
				file.blocks, file.sparse = append(file.blocks, b.sizes...), file.sparse+b.sparse
			}
			out.write(b.data)
			if out.err != nil {
				return writeError(out.err)
			}
			p.free <- b
		}
		return nil
	})
	err := group.Wait()
	return fragments, err
}

func (p *pipeline) take(ctx context.Context, file *inode) (*batch, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case b := <-p.free:
		b.file, b.data, b.sizes, b.sparse = file, slices.Grow(b.data[:0], batchSize), b.sizes[:0], 0
		return b, ctx.Err()
	}
}

func (p *pipeline) send(b *batch) {
	p.ordered <- b
	p.work <- b
}

func (p *pipeline) read(ctx context.Context, file *inode) (err error) {
	if file.node.Open == nil {
		return nil
	}
	r, err := file.node.Open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	src := &content{r: r, size: file.node.Size}
	if file.fragment != none {
		if p.shared == nil {
			if p.shared, err = p.take(ctx, nil); err != nil {
				return err
			}
		}
		if err := src.fill(p.shared); err != nil {
			return err
		}
		if file.endsFragment {
			p.send(p.shared)
			p.shared = nil
		}
	}
	for src.done < src.size {
		b, err := p.take(ctx, file)
		if err != nil {
			return err
		}
		if err := src.fill(b); err != nil {
			return err
		}
		p.send(b)
	}
	return src.end()
}

// content checks that a reader yields exactly the size that its file declares.
type content struct {
	r          io.Reader
	size, done int64
	eof        bool
}

// fill avoids io.ReadFull, which drops an error that comes with the last bytes, such as a digest mismatch.
func (c *content) fill(b *batch) error {
	end := len(b.data) + int(min(c.size-c.done, int64(batchSize-len(b.data))))
	for len(b.data) < end {
		if c.eof {
			return fmt.Errorf("its content ends after %d of %d bytes", c.done, c.size)
		}
		n, err := c.r.Read(b.data[len(b.data):end])
		b.data, c.done, c.eof = b.data[:len(b.data)+n], c.done+int64(n), err == io.EOF
		if err != nil && !c.eof {
			return err
		}
	}
	return nil
}

func (c *content) end() error {
	var extra [1]byte
	for !c.eof {
		n, err := c.r.Read(extra[:])
		c.eof = err == io.EOF
		if err != nil && !c.eof {
			return err
		}
		if n > 0 {
			return fmt.Errorf("its content is longer than its size of %d bytes", c.size)
		}
	}
	return nil
}

// pack compresses the batch in place, which is safe because a stored block is never larger than its input.
func (b *batch) pack(encoder *zstd.Encoder, scratch []byte) {
	end, offset := 0, 0
	for block := range slices.Chunk(b.data, blockSize) {
		stored, flag := block, uint32(storedRaw)
		switch {
		case b.file != nil && isHole(block):
			stored, flag = nil, 0
			b.sparse += uint64(len(block))
		case b.file == nil || !b.file.node.Packed:
			if small := encoder.EncodeAll(block, scratch); len(small) < len(block) {
				stored, flag = small, 0
			}
		}
		if flag != storedRaw || end != offset {
			copy(b.data[end:], stored)
		}
		b.sizes = append(b.sizes, uint32(len(stored))|flag)
		end, offset = end+len(stored), offset+len(block)
	}
	b.data = b.data[:end]
}
