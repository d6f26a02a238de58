package kernel

import (
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/kmod"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestTheWatchdogGetsItsDriversAndArgumentsUnlessItIsOff(t *testing.T) {
	t.Parallel()
	const panics = "oops=panic softlockup_panic=1 nmi_watchdog=panic "
	for timeout, want := range map[time.Duration]struct{ args, settings string }{
		0:                {},
		30 * time.Second: {panics + "watchdog_thresh=15", `{"seconds":30,"drivers":["i6300esb","iTCO_wdt"]}`},
		10 * time.Minute: {panics + "watchdog_thresh=60", `{"seconds":600,"drivers":["i6300esb","iTCO_wdt"]}`},
	} {
		k := ocitest.Must(Find(put(t, base(t), map[string]string{
			modules + "modules.dep":   dep + "k/iTCO_wdt.ko:\nk/i6300esb.ko:\n",
			modules + "k/iTCO_wdt.ko": moduleText("iTCO_wdt"), modules + "k/i6300esb.ko": moduleText("i6300esb"),
		}), rke2.AMD64, Wants{Watchdog: timeout}))
		files := readInitrd(t, ocitest.Must(k.Initrd(nil)))
		if args := strings.Join(k.Args, " "); args != want.args || files[bootspec.WatchdogFile] != want.settings {
			t.Errorf("%s: %q and %s", timeout, args, files[bootspec.WatchdogFile])
		}
		if _, has := files[kmod.File("iTCO_wdt")]; has != (timeout > 0) {
			t.Errorf("%s: the initrd has the driver: %v", timeout, has)
		}
	}
}
