package initrd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/disk/kmod"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// watchdogConf is named to sort last. If another drop-in kept systemd from feeding the watchdog that /init has armed,
// the node would be reset at every boot.
const watchdogConf = "/run/systemd/system.conf.d/zz-bundler-watchdog.conf"

// armWatchdog arms the hardware watchdog, if there is one, and feeds it until stop is called or systemd replaces this
// program. Neither disarms it, so a hang in between resets the machine too. No failure here stops the boot.
func armWatchdog(commandLine string, modules *kmod.Loader) (stop func()) {
	device, err := openWatchdog(commandLine, modules)
	if err != nil {
		logf(levelWarning, "warning: the hardware watchdog is not armed: %v", err)
	}
	if device == nil {
		return func() {}
	}
	ticker := time.NewTicker(time.Second)
	go func() {
		for range ticker.C {
			_, _ = device.Write([]byte{0}) // the next write may succeed, and a reset is the only other remedy
		}
	}()
	return ticker.Stop
}

// openWatchdog returns the armed device, or nil if there is nothing to arm.
func openWatchdog(commandLine string, modules *kmod.Loader) (*os.File, error) {
	data, err := os.ReadFile("/" + bootspec.WatchdogFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var wanted bootspec.Watchdog
	if err := errors.Join(err, json.Unmarshal(data, &wanted)); err != nil {
		return nil, err
	}
	modules.LoadMatching(wanted.Drivers)
	if overridesWatchdog(commandLine) {
		logf(levelNote, "the hardware watchdog is left to systemd, since a kernel argument configures it")
		return nil, nil
	}
	// Older drivers, such as IPMI's, have only the second name.
	for _, name := range []string{"/dev/watchdog0", "/dev/watchdog"} {
		device, err := os.OpenFile(name, os.O_WRONLY, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := configureWatchdog(device, wanted.Seconds); err != nil {
			// Opening the device has armed it, and this character lets closing it disarm it.
			_, disarmErr := device.WriteString("V")
			return nil, errors.Join(fmt.Errorf("%s: %w", name, err), disarmErr, device.Close())
		}
		return device, nil
	}
	logf(levelNote, "found no hardware watchdog, so nothing may reset this machine if its kernel hangs")
	return nil, nil
}

// overridesWatchdog reports whether an argument would make systemd ignore watchdogConf.
func overridesWatchdog(commandLine string) bool {
	return slices.ContainsFunc(strings.Fields(commandLine), func(arg string) bool {
		name := bootspec.KernelArgName(arg)
		return name == "systemd.watchdog_sec" || name == "systemd.watchdog_device"
	})
}

// configureWatchdog sets the timeout, and tells systemd to feed the same device with the same timeout.
func configureWatchdog(device *os.File, wanted int) error {
	fd := int(device.Fd())
	// A driver refuses a timeout that its hardware cannot count to, so look for the longest that it accepts.
	for seconds := wanted; seconds > 0; seconds-- {
		if err := unix.IoctlSetPointerInt(fd, unix.WDIOC_SETTIMEOUT, seconds); !errors.Is(err, unix.EINVAL) {
			break
		}
	}
	seconds, err := unix.IoctlGetUint32(fd, unix.WDIOC_GETTIMEOUT)
	if err != nil {
		return fmt.Errorf("reading its timeout: %w", err)
	}
	if seconds < 2 {
		return fmt.Errorf("its timeout is %d seconds, which is too short to feed it", seconds)
	}
	conf := bootspec.WatchdogConf(time.Duration(seconds)*time.Second) + "WatchdogDevice=" + device.Name() + "\n"
	if err := errors.Join(os.MkdirAll(filepath.Dir(watchdogConf), 0o755), os.WriteFile(watchdogConf, []byte(conf), 0o644)); err != nil {
		return err
	}
	identity := device.Name()
	if info, err := unix.IoctlGetWatchdogInfo(fd); err == nil {
		identity = unix.ByteSliceToString(info.Identity[:])
	}
	logf(levelNote, "armed the hardware watchdog (%s), which resets this machine if it hangs for %d seconds", identity, seconds)
	return nil
}
