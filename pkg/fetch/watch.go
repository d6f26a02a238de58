package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// A registry hashes and moves a whole upload before it responds, so that wait may last this many idle timeouts.
const uploadGrace = 15

// watch cancels a request whose peer has gone silent. It times only our waits for the peer, not those for our own disk.
type watch struct {
	parent, ctx context.Context
	cancel      context.CancelCauseFunc
	idle        time.Duration
	timer       *time.Timer

	mu        sync.Mutex
	replied   bool // the timer now belongs to the response, though the upload may go on
	sourceErr error
}

func newWatch(parent context.Context, idle time.Duration) *watch {
	w := &watch{parent: parent, idle: idle}
	w.ctx, w.cancel = context.WithCancelCause(parent)
	w.timer = time.AfterFunc(idle, func() {
		w.cancel(transient{fmt.Errorf("the connection was silent for %s or more", idle)})
	})
	return w
}

// answered stops timing the request, and returns any error from reading its body.
func (w *watch) answered() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.replied = true
	w.timer.Stop()
	return w.sourceErr
}

func (w *watch) explain(err error) error {
	switch {
	case w.parent.Err() != nil:
		return w.parent.Err()
	case w.ctx.Err() != nil:
		return context.Cause(w.ctx)
	}
	return classify(err)
}

type upload struct {
	io.ReadCloser
	*watch
}

func (u upload) Read(p []byte) (int, error) {
	u.unlessReplied(func() { u.timer.Stop() })
	n, err := u.ReadCloser.Read(p)
	u.unlessReplied(func() {
		switch err {
		case nil:
			u.timer.Reset(u.idle)
		case io.EOF:
			u.timer.Reset(uploadGrace * u.idle)
		default:
			u.sourceErr = err
		}
	})
	return n, err
}

func (w *watch) unlessReplied(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.replied {
		do()
	}
}

type watchedBody struct {
	io.ReadCloser
	*watch
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.idle)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
