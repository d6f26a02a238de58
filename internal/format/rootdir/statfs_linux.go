package rootdir

import "golang.org/x/sys/unix"

const (
	flagReadOnly = unix.ST_RDONLY
	flagNoExec   = unix.ST_NOEXEC
)
