package initrd

import (
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/disk/recoverykey"
)

const (
	// answerTime is how long a person has for each attempt. A root on trial waits less, since it has a fallback.
	answerTime, trialAnswerTime = 3 * time.Minute, 30 * time.Second
	// maxAnswers ends the wait on a serial line that delivers noise.
	maxAnswers = 10
)

// askRecoveryKey reads answers from every console, until try accepts one or nobody answers.
func askRecoveryKey(refusal error, trial bool, scan func() bool, try func([]byte) bool) {
	limit := answerTime
	if trial {
		limit = trialAnswerTime
	}
	active, _ := os.ReadFile("/sys/class/tty/console/active")
	var paths []string
	for name := range strings.FieldsSeq(string(active)) {
		paths = append(paths, "/dev/"+name)
	}
	input := openTerminals(paths)
	defer input.close()
	Announce("%v", refusal)
	for range maxAnswers {
		Announce("type the recovery key and press Enter; it is not shown. With no answer in %.0f seconds, the node restarts", limit.Seconds())
		// The keyboard may be plugged in only now.
		line := input.readLine(limit, func() { scan() })
		if line == nil {
			return
		}
		if try(line) {
			Announce("the recovery key is right")
			return
		}
		Announce("that is not the recovery key")
	}
}

// terminals are open for reading whole lines, with no echo.
type terminals struct {
	fds   []int
	saved []unix.Termios
}

// openTerminals passes over a terminal that cannot be used, such as a serial port that the machine lacks.
func openTerminals(paths []string) *terminals {
	t := &terminals{}
	for _, path := range paths {
		fd, err := unix.Open(path, unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		saved, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err == nil {
			hidden := *saved
			hidden.Lflag = hidden.Lflag&^(unix.ECHO|unix.ECHONL) | unix.ICANON
			hidden.Iflag |= unix.ICRNL
			hidden.Cflag |= unix.CREAD | unix.CLOCAL
			err = unix.IoctlSetTermios(fd, unix.TCSETSF, &hidden)
		}
		if err != nil {
			_ = unix.Close(fd)
			continue
		}
		t.fds, t.saved = append(t.fds, fd), append(t.saved, *saved)
	}
	return t
}

// readLine returns the next line that is not blank, or nil once limit has passed. It calls idle while it waits.
func (t *terminals) readLine(limit time.Duration, idle func()) []byte {
	// This is the longest line that a terminal holds.
	buffer := make([]byte, 4096)
	for start := time.Now(); time.Since(start) < limit; idle() {
		time.Sleep(5 * poll)
		for _, fd := range t.fds {
			if n, err := unix.Read(fd, buffer); err == nil && len(recoverykey.Typed(buffer[:n])) > 0 {
				return recoverykey.Typed(buffer[:n])
			}
		}
	}
	return nil
}

// close discards what has been typed since, so that no part of a key reaches the login prompt.
func (t *terminals) close() {
	for i, fd := range t.fds {
		_ = unix.IoctlSetTermios(fd, unix.TCSETSF, &t.saved[i])
		_ = unix.Close(fd)
	}
}
