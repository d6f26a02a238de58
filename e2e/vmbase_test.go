//go:build e2e

package e2e

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"regexp"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

// testBase is the environment variable that names a base.
type testBase string

const (
	debian12    testBase = "BUNDLER_TEST_BASE"
	debian13    testBase = "BUNDLER_TEST_BASE_13"
	debianARM64 testBase = "BUNDLER_TEST_BASE_ARM64"
)

func (b testBase) path(t testing.TB) string {
	t.Helper()
	path := os.Getenv(string(b))
	if path == "" {
		lacking(t, string(b)+" must name a root filesystem tar, such as the one from make base")
	}
	return path
}

var (
	unusedByGuests = regexp.MustCompile(`usr/(lib/firmware|share/(doc|perl)|lib/[^/]+/(perl|gconv)|lib/udev/hwdb\.[a-z]+)/.|` +
		`/kernel/(sound|drivers/(comedi|gpu|iio|infiniband|media|staging|net/(can|dsa|ethernet|usb|wireless)))/`)
	amdMicrocode = regexp.MustCompile(`/firmware/amd-ucode/`)
)

// isUnusedByGuests matches more than half of a base's bytes. Each would be packed, flashed, and hashed under emulation.
func isUnusedByGuests(name string) bool {
	return unusedByGuests.MatchString(name) && !amdMicrocode.MatchString(name)
}

// useWholeBase makes the next builds use a base as users get it.
func (w *diskWorkspace) useWholeBase(base testBase) {
	w.t.Helper()
	w.useBase(base, func(string) bool { return false })
}

// useBase copies a base into the workspace, since it may lie where the user who builds cannot look.
func (w *diskWorkspace) useBase(base testBase, leaveOut func(name string) bool) {
	w.t.Helper()
	whole, copied := ocitest.Must(os.Open(base.path(w.t))), ocitest.Must(os.Create(w.path("base.tar")))
	defer whole.Close()
	in, out := tar.NewReader(whole), tar.NewWriter(copied)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(w.t, err)
		if !leaveOut(header.Name) && (header.Typeflag != tar.TypeLink || !leaveOut(header.Linkname)) {
			check(w.t, out.WriteHeader(header))
			ocitest.Must(io.Copy(out, in))
		}
	}
	check(w.t, errors.Join(out.Close(), copied.Close()))
}
