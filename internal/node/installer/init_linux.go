package installer

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/disk/kmod"
	"github.com/bundler/bundler/internal/node/initrd"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const (
	// rebootPause is how long the last message stays on the screen.
	rebootPause = 5 * time.Second
	// keptPause is longer, because firmware that prefers the medium boots the installer again until it is removed.
	keptPause = 15 * time.Second
	// A failure is repeated, because a serial console shows nothing from before it was attached.
	repeatEvery = time.Minute
)

// Main runs the installer. It returns only if this initrd is not an installer's.
func Main() {
	planFile, err := os.ReadFile("/" + bootspec.PlanFile)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err == nil {
		err = initrd.RunAsInit(func(modules *kmod.Loader) error { return run(planFile, modules) })
	}
	// A reboot would fail in the same way, and would clear the reason from the screen.
	for ; ; time.Sleep(repeatEvery) {
		initrd.Announce("the installer has stopped: %v", err)
	}
}

func run(planFile []byte, modules *kmod.Loader) error {
	in := Installer{Top: "/", Scan: modules.Scan, Now: time.Now, Sleep: time.Sleep, Say: initrd.Announce}
	outcome, err := in.Run(context.Background(), planFile)
	if err != nil {
		return errors.Join(err, modules.Failures())
	}
	doing, command, pause := "rebooting", unix.LINUX_REBOOT_CMD_RESTART, rebootPause
	switch outcome {
	case PowerOff:
		doing, command = "powering off", unix.LINUX_REBOOT_CMD_POWER_OFF
	case Kept:
		pause = keptPause
	}
	initrd.Announce("%s in %.0f seconds", doing, pause.Seconds())
	time.Sleep(pause)
	return os.NewSyscallError(doing, unix.Reboot(command))
}
