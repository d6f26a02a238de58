package initrd

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

// newTerminal returns the keyboard and screen of a pseudo-terminal, and the path at which a program opens it.
func newTerminal(t *testing.T) (*os.File, string) {
	t.Helper()
	console, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = console.Close() })
	if err := unix.IoctlSetPointerInt(int(console.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	return console, fmt.Sprint("/dev/pts/", ocitest.Must(unix.IoctlGetInt(int(console.Fd()), unix.TIOCGPTN)))
}

func TestTheRecoveryKeyIsReadFromAnyConsoleAndNotShown(t *testing.T) {
	t.Parallel()
	_, silent := newTerminal(t)
	console, used := newTerminal(t)
	echoes := func() bool {
		return ocitest.Must(unix.IoctlGetTermios(int(console.Fd()), unix.TCGETS)).Lflag&unix.ECHO != 0
	}
	input := openTerminals([]string{"/dev/absent", os.DevNull, silent, used})
	if line := input.readLine(time.Nanosecond, func() {}); line != nil || echoes() {
		t.Errorf("with no answer it read %q, or the terminal echoes", line)
	}
	ocitest.Must(console.WriteString("\r the kex\x7fy \r"))
	if line := input.readLine(time.Hour, func() {}); string(line) != "the key" {
		t.Errorf("it read %q", line)
	}
	if input.close(); !echoes() {
		t.Error("the terminal was left without echo")
	}
}
