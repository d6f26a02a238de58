package bootspec

import (
	"fmt"
	"time"
)

// WatchdogFile holds Watchdog, in the initrd's root directory. It is absent if os.watchdog is off.
const WatchdogFile = "watchdog.json"

// Watchdog tells /init how to arm the hardware watchdog.
type Watchdog struct {
	Seconds int `json:"seconds"`
	// Drivers are modules of the initrd, the preferred one first.
	Drivers []string `json:"drivers"`
}

// WatchdogConf returns a drop-in for systemd's system.conf that has it feed a watchdog. The last steps of a reboot do
// not feed it and may have much to write, so they get longer.
func WatchdogConf(timeout time.Duration) string {
	return fmt.Sprintf("[Manager]\nRuntimeWatchdogSec=%d\nRebootWatchdogSec=10min\n", timeout/time.Second)
}
