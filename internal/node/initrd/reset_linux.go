package initrd

import (
	"errors"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// finishReset empties the mounted data partition, if that has been ordered.
func finishReset(data *os.File, sync func() error) error {
	r := resetter{
		data: DataDir, sync: sync, trim: func() error { return trim(data) },
		warn: func(err error) { logf(levelWarning, "warning: %v", err) },
	}
	if r.ordered() {
		Announce("resetting this node, which deletes all its data")
	}
	return r.run()
}

// trim is fstrim. A drive that cannot discard is no error.
func trim(mounted *os.File) error {
	const fitrim = 0xc0185879
	whole := struct{ start, length, smallest uint64 }{length: math.MaxUint64}
	if err := ioctl(mounted, fitrim, unsafe.Pointer(&whole)); !errors.Is(err, unix.EOPNOTSUPP) {
		return err
	}
	return nil
}
