package kernel

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// watchdogDrivers are each loaded only if a matching device is present, and the first watchdog to appear is armed.
// Those that the firmware describes or that somebody has added come before the chipset's, which a board may not have
// wired to its reset line. lpc_ich, i2c_i801 and intel_pmc_bxt create the device that iTCO_wdt drives.
var watchdogDrivers = []string{
	"wdat_wdt", "sbsa_gwdt", "i6300esb", "hpwdt", "sp805_wdt", "sp5100_tco", "lpc_ich", "i2c_i801", "intel_pmc_bxt", "iTCO_wdt",
}

// maxLockupThreshold is the kernel's limit for watchdog_thresh.
const maxLockupThreshold = time.Minute

// lockupArgs make the kernel panic, and so reboot, when it is broken but may still run systemd, which would go on
// feeding the watchdog. A soft lockup is reported after twice the threshold. The kernel's default of 20 seconds would
// reset a virtual machine whose host is busy.
func lockupArgs(timeout time.Duration) []string {
	threshold := min(timeout/2, maxLockupThreshold)
	return []string{"oops=panic", "softlockup_panic=1", "nmi_watchdog=panic", fmt.Sprintf("watchdog_thresh=%d", threshold/time.Second)}
}

// addWatchdog adds what arms the watchdog to the kernel's arguments and to the initrd.
func (k *Kernel) addWatchdog(timeout time.Duration) error {
	if timeout == 0 {
		return nil
	}
	k.Args = append(k.Args, lockupArgs(timeout)...)
	data, err := json.Marshal(bootspec.Watchdog{
		Seconds: int(timeout / time.Second),
		Drivers: slices.DeleteFunc(slices.Clone(watchdogDrivers), func(name string) bool { return k.files[name] == "" }),
	})
	k.settings = append(k.settings, entry{name: bootspec.WatchdogFile, mode: typeFile | 0o644, data: data})
	return err
}
