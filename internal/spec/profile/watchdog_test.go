package profile_test

import (
	"regexp"
	"testing"
	"time"
)

func TestTheWatchdogIsOnUnlessItIsTurnedOff(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"size: 8G": 2 * time.Minute, "watchdog: 90s": 90 * time.Second, "watchdog: 30.5s": 30 * time.Second,
		"watchdog: off": 0, `watchdog: "off"`: 0, "watchdog: false": 0, "watchdog: Off": 0,
	} {
		if got := mustLoad(t, minimal+"os: {"+text+"}").OS.Watchdog; got != want {
			t.Errorf("%s: %s", text, got)
		}
	}
	for _, text := range []string{"120", "0", "29s", "11m", "true"} {
		_, _, err := load(t, minimal+"os: {watchdog: "+text+"}")
		if err == nil || !regexp.MustCompile(`^p\.yaml:4:\d+: os\.watchdog: .*from 30s to 10m.*or write off$`).MatchString(err.Error()) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
