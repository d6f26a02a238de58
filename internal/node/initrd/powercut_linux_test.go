package initrd

import (
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// changingCalls are the system calls that change the upper layer of /etc or its record. Writing the temporary file is
// left out, because the Go runtime calls write too. A cut at the next step covers the state that it leaves.
var changingCalls = []uint32{
	unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_FCHOWNAT, unix.SYS_FCHMODAT,
	unix.SYS_LSETXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_UTIMENSAT,
}

// bootWithPowerCut boots root, but lets only the given number of changes and syncs succeed. It reports whether the boot
// needed more. A test may call it once.
func (n *etcNode) bootWithPowerCut(root files, steps int) (cut bool) {
	overlay := n.install(root)
	var left atomic.Int64
	left.Store(int64(steps))
	powered := func() bool { return left.Add(-1) >= 0 }
	overlay.sync = func() error {
		if !powered() {
			return errPower
		}
		return nil
	}
	interceptChanges(n.T, powered)
	err := overlay.mount(n.top)
	cut = left.Swap(math.MaxInt64) < 0
	check(n.T, err)
	return cut
}

// interceptChanges makes each of this thread's changingCalls fail with EIO unless allow returns true. The seccomp
// filter ends with the thread, which newEtcNode has locked to the test.
func interceptChanges(t *testing.T, allow func() bool) {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, call := range changingCalls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without WAIT_KILLABLE_RECV, a signal from the Go runtime would restart a call, and it would count twice.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		t.Fatal("cutting the power needs seccomp notifications, as in Linux 5.19 or later:", errno)
	}
	go answerCalls(listener, allow)
}

// answerCalls returns when the filtered thread has ended.
func answerCalls(listener uintptr, allow func() bool) {
	defer func() { _ = unix.Close(int(listener)) }()
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		// These are struct seccomp_notif and struct seccomp_notif_resp.
		var call struct {
			id uint64
			_  [72]byte
		}
		var answer struct {
			id, _ uint64
			errno int32
			flags uint32
		}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call))); errno != 0 {
			continue
		}
		answer.id = call.id
		if allow() {
			answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		} else {
			answer.errno = -int32(unix.EIO)
		}
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&answer)))
	}
}
