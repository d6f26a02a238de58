package slot

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"

	"github.com/bundler/bundler/internal/disk/secureboot"
)

// loader is the content of a boot loader's file.
type loader []byte

var (
	// loaderInfo is the text by which bootctl too recognises systemd-boot.
	loaderInfo = regexp.MustCompile(`#### LoaderInfo: systemd-boot ([!-~]{1,80}) ####`)
	digits     = regexp.MustCompile(`\d+`)
)

// version is "" unless the loader is systemd-boot.
func (l loader) version() string {
	if match := loaderInfo.FindSubmatch(l); match != nil {
		return string(match[1])
	}
	return ""
}

// olderThan compares the numbers in two versions, such as 252.39-1~deb12u2 and 257.13-1.
func (l loader) olderThan(other loader) bool {
	numbers := func(version string) (all []uint64) {
		for _, text := range digits.FindAllString(version, -1) {
			number, _ := strconv.ParseUint(text, 10, 64) // one that is too large gives the largest
			all = append(all, number)
		}
		return all
	}
	return slices.Compare(numbers(l.version()), numbers(other.version())) < 0
}

// loaderChoice is what to do about the running root's loader.
type loaderChoice int

const (
	keepLoader loaderChoice = iota
	// tryLoader installs it only after it has started this machine once.
	tryLoader
	installLoader
)

// chooseLoader compares the root's own loader with the one on the ESP. rejected means that Secure Boot would no longer
// start the installed one.
func chooseLoader(installed, own loader, rejected bool) loaderChoice {
	next, err := secureboot.Identify(own)
	if err != nil || bytes.Equal(installed, own) {
		return keepLoader
	}
	now, err := secureboot.Identify(installed)
	switch {
	case err == nil && installed.version() == "":
		// Somebody has put another program there, such as shim.
		return keepLoader
	case err != nil || rejected:
		// The next boot would fail, so there is nothing to lose.
		return installLoader
	case now.Code == next.Code:
		// Only the signature is new, and the firmware has started a kernel image with the same signer.
		return installLoader
	case own.olderThan(installed) && (next.Signer == "" || next.Signer == now.Signer):
		// A newer loader boots an older root. But after a rollback across a change of keys, the loader must not depend
		// on a key that the root does not, since that key may then be removed from the firmware.
		return keepLoader
	}
	return tryLoader
}
