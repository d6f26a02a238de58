//go:build e2e

package e2e

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/password"
)

func TestAPasswordsHashIsThatOfOpenSSLAndCrypt(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	// The method branches on the bits of the length, and at each multiple of 64.
	for _, length := range []int{1, 2, 13, 63, 64, 65, 128, 200} {
		text := make([]byte, length)
		for i := range text {
			text[i] = byte('!' + random.IntN(94))
		}
		hash := string(ocitest.Must(password.Parse(text, "")))
		openssl := func(args ...string) string {
			cmd := exec.Command(need(t, "openssl"), append([]string{"passwd", "-stdin"}, args...)...)
			cmd.Stdin = strings.NewReader(string(text) + "\n")
			return strings.TrimSpace(output(t, cmd))
		}
		if got := openssl("-6", "-salt", hash[len("$6$"):strings.LastIndex(hash, "$")]); got != hash {
			t.Errorf("%q gives %s, and with openssl %s", text, hash, got)
		}
		if got := run(t, "perl", "-e", "print crypt($ARGV[0], $ARGV[1])", "--", string(text), hash); strings.TrimSpace(got) != hash {
			t.Errorf("%q gives %s, and with crypt(3) %s", text, hash, got)
		}
		for _, method := range []string{"-5", "-6"} {
			ready := openssl(method)
			if got, err := password.Parse([]byte(ready+"\n"), ""); string(got) != ready {
				t.Errorf("openssl's %s gives %s, %v", ready, got, err)
			}
		}
	}
}
