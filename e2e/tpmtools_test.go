//go:build e2e

package e2e

import (
	"bytes"
	"crypto/aes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/crypto/xts"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/luks"
)

const recoveryKey = "4f1c9a07d2e85b36c0a7f39e61d84b25"

// startTPM powers on the software TPM whose state is in the directory state. args end with the option that takes the
// socket, which is returned. The TPM ends with its first connection, or with the test.
func startTPM(t testing.TB, state string, args ...string) string {
	t.Helper()
	socket := filepath.Join(socketDir(), "tpm")
	args = append([]string{"socket", "--tpm2", "--tpmstate", "dir=" + state}, args...)
	cmd := exec.Command(need(t, "swtpm"), append(args, "type=unixio,path="+socket)...)
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(socket); err == nil {
			return socket
		}
	}
	t.Fatal("swtpm did not start")
	return ""
}

// dialTPM waits out the moment between the socket's creation and its first listen.
func dialTPM(t testing.TB, socket string) net.Conn {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		connection, err := net.Dial("unix", socket)
		if err == nil || time.Now().After(deadline) {
			check(t, err)
			return connection
		}
	}
}

// withTPM returns the machine with the TPM whose state is in the directory state, for one boot.
func (m machine) withTPM(t testing.TB, state string) machine {
	t.Helper()
	// The swtpm of the last boot may not have ended yet, and so may still hold its lock.
	_ = os.Remove(filepath.Join(state, ".lock"))
	socket := startTPM(t, state, "--terminate", "--ctrl")
	m.extra = append([]string{"-chardev", "socket,id=tpm,path=" + socket, "-tpmdev", "emulator,id=tpm,chardev=tpm", "-device", "tpm-tis,tpmdev=tpm"}, m.extra...)
	return m
}

// cryptsetupOpens reports whether the real cryptsetup accepts a key file for a LUKS2 volume. With typed, the key is
// given as a person would give it, on a line of its own.
func cryptsetupOpens(t testing.TB, volume, keyFile string, typed bool) bool {
	t.Helper()
	cmd := exec.Command(need(t, "cryptsetup"), "open", "--test-passphrase", "--disable-locks", volume)
	if typed {
		cmd.Stdin = bytes.NewReader(ocitest.Must(os.ReadFile(keyFile)))
	} else {
		cmd.Args = append(cmd.Args, "--key-file", keyFile)
	}
	said, err := cmd.CombinedOutput()
	const wrongKey = 2
	if err != nil && cmd.ProcessState.ExitCode() != wrongKey {
		t.Fatalf("cryptsetup: %v\n%s", err, said)
	}
	return err == nil
}

// volumeKey has cryptsetup find a volume's key.
func volumeKey(t testing.TB, volume, keyFile string) []byte {
	t.Helper()
	dumped := filepath.Join(t.TempDir(), "key")
	run(t, "cryptsetup", "luksDump", "--disable-locks", "--batch-mode", "--dump-volume-key", "--volume-key-file", dumped, "--key-file", keyFile, volume)
	return ocitest.Must(os.ReadFile(dumped))
}

// decrypt does dm-crypt's work for a volume with 512-byte sectors, and returns the path of its plain content. Sectors
// that were never written stay holes.
func decrypt(t testing.TB, volume string, key []byte) string {
	t.Helper()
	const sector, piece = 512, 1 << 20
	cipher := ocitest.Must(xts.NewCipher(aes.NewCipher, key))
	from, to := ocitest.Must(os.Open(volume)), ocitest.Must(os.Create(filepath.Join(t.TempDir(), "plain")))
	defer from.Close()
	size := ocitest.Must(from.Stat()).Size() - luks.DataOffset
	check(t, to.Truncate(size))
	data, zeros := make([]byte, piece), make([]byte, piece)
	for offset := int64(0); offset < size; offset += piece {
		ocitest.Must(from.ReadAt(data, luks.DataOffset+offset))
		if bytes.Equal(data, zeros) {
			continue
		}
		for at := int64(0); at < piece; at += sector {
			if part := data[at : at+sector]; !bytes.Equal(part, zeros[:sector]) {
				cipher.Decrypt(part, part, uint64((offset+at)/sector))
			}
		}
		ocitest.Must(to.WriteAt(data, offset))
	}
	check(t, to.Close())
	return to.Name()
}

// newPolicyKey makes a key as the documentation says, which any user can read.
func newPolicyKey(t testing.TB, dir string, n int) string {
	t.Helper()
	path := filepath.Join(dir, fmt.Sprint("policy", n, ".key"))
	run(t, "openssl", "genrsa", "-out", path, "2048")
	check(t, os.Chmod(path, 0o644))
	return path
}
