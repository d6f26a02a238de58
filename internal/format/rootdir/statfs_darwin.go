package rootdir

import "golang.org/x/sys/unix"

const (
	flagReadOnly = unix.MNT_RDONLY
	flagNoExec   = unix.MNT_NOEXEC
)
