package profile

import (
	"cmp"
	"time"
)

// DefaultWatchdog is the default of os.watchdog.
const DefaultWatchdog = 2 * time.Minute

var watchdogShape = text("watchdog", "How long a machine may hang before its hardware watchdog resets it, or off. Default: 2m.")

func readWatchdog(system value) time.Duration {
	v := system.Get("watchdog")
	// Programs that rewrite YAML 1.1 turn an unquoted off into false.
	if on, isBoolean := v.Truth(); v.Text() == "off" || isBoolean && !on {
		return 0
	}
	return cmp.Or(duration(v, 30*time.Second, 10*time.Minute, "from 30s to 10m; give one with its unit, such as 2m, or write off"), DefaultWatchdog).Truncate(time.Second)
}
