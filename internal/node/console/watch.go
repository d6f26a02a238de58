package console

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	tick = 3 * time.Second
	// The state is read when one of stateFiles changes, and also after this many ticks.
	ticksWhileChanging, ticksAtRest = 3, 20
	// reloadFile is the one that `agetty --reload` touches. An agetty then draws its prompt again if the text above it has
	// changed, but not while somebody is typing a name.
	reloadFile = "/run/agetty.reload"
	// systemd keeps a link with this prefix for each unit that runs, and replaces it at each start.
	invocations = "/run/systemd/units/invocation:"
)

var stateFiles = []string{
	bootspec.NoticeFile, bootspec.ReadyFile, bootspec.DataDir + "/" + bootspec.ResetOrder, slot.RecordFile,
	invocations + rke2.Server.Unit(), invocations + rke2.Agent.Unit(),
}

// Watch keeps bootspec.BannerFile current until ctx ends. It polls, since that misses nothing, and most rounds only read
// a few files in memory.
func Watch(ctx context.Context, h *host.Host) error {
	w := watcher{host: h, disk: h.Chroot()}
	for ctx.Err() == nil {
		if err := w.update(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(tick):
		}
	}
	return nil
}

type watcher struct {
	host *host.Host
	disk *rootdir.Chroot
	// state was read when stateFiles had these stamps, and is read again after ticksLeft.
	state     State
	stamps    string
	ticksLeft int
	// shown is the banner and first boot's notice, and reloads is how many more rounds tell agetty about them.
	shown   string
	reloads int
}

func (w *watcher) update(ctx context.Context) error {
	w.ticksLeft--
	if stamps := w.readStamps(); stamps != w.stamps || w.ticksLeft <= 0 {
		w.state, w.stamps, w.ticksLeft = readState(ctx, w.host), stamps, ticksAtRest
		if w.state.changing {
			w.ticksLeft = ticksWhileChanging
		}
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // a state that was read during the shutdown is not worth showing
	}
	// getty takes a backslash as the start of a variable.
	issue := strings.ReplaceAll(describe(w.host, w.state).Text(), `\`, `\\`) + "\n"
	if shown := issue + w.disk.Text(bootspec.NoticeFile); shown != w.shown {
		if err := w.disk.PutFile(bootspec.BannerFile, 0o644, []byte(issue)); err != nil {
			return err
		}
		// An agetty that is just starting may have read the old text, and not yet listen. The second reload reaches it.
		w.shown, w.reloads = shown, 2
	}
	if w.reloads > 0 {
		w.reloads--
		if file, err := w.disk.Resolve(reloadFile); err == nil {
			_ = os.Chtimes(file, time.Now(), time.Now()) // the file is missing until an agetty waits
		}
	}
	return nil
}

func (w *watcher) readStamps() (stamps string) {
	for _, name := range stateFiles {
		if info, _ := w.disk.Lstat(name); info != nil {
			stamps += fmt.Sprintln(name, info.ModTime().UnixNano(), info.Size())
		}
	}
	return stamps
}
