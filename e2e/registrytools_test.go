//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

var registryListening = regexp.MustCompile(`listening on (127\.0\.0\.1:\d+)`)

// startRegistry runs docker-registry until the test ends, and returns its host:port. settings are further lines of its
// configuration.
func startRegistry(t testing.TB, settings ...string) string {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "config.yml")
	text := fmt.Sprintf("version: 0.1\nlog: {level: info, accesslog: {disabled: true}}\nstorage: {filesystem: {rootdirectory: %q}}\nhttp: {addr: \"127.0.0.1:0\"}\n", filepath.Join(dir, "data"))
	if err := os.WriteFile(config, []byte(text+strings.Join(settings, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), need(t, "docker-registry"), "serve", config)
	// It takes every REGISTRY_* variable for a setting.
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{}, log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	var said []byte
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		said, _ = os.ReadFile(log.Name())
		if match := registryListening.FindSubmatch(said); match != nil {
			return string(match[1])
		}
	}
	t.Fatalf("docker-registry did not start:\n%s", said)
	return ""
}

// cosignCommand prepares cosign with an empty home directory. Its TUF mirror is an
// empty directory, so a command that lacks the offline flags fails and goes nowhere.
func cosignCommand(t testing.TB, password string, args ...string) *exec.Cmd {
	t.Helper()
	home := t.TempDir()
	cmd := exec.CommandContext(t.Context(), need(t, "cosign"), args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TUF_MIRROR=file://" + home, "COSIGN_PASSWORD=" + password}
	return cmd
}

// cosignKeyPair has cosign make a key pair, and returns the two files.
func cosignKeyPair(t testing.TB, password string) (private, public string) {
	t.Helper()
	prefix := filepath.Join(t.TempDir(), "cosign")
	output(t, cosignCommand(t, password, "generate-key-pair", "--output-key-prefix", prefix))
	return prefix + ".key", prefix + ".pub"
}

// cosignOffline runs sign, sign-blob or attest with no transparency log.
func cosignOffline(t testing.TB, verb, private, password string, args ...string) {
	t.Helper()
	output(t, cosignCommand(t, password, append([]string{verb, "--key", private, "--use-signing-config=false", "--tlog-upload=false"}, args...)...))
}

// cosignSign signs ref. The flag --new-bundle-format=false gives a legacy signature.
func cosignSign(t testing.TB, private, password, ref string, flags ...string) {
	t.Helper()
	cosignOffline(t, "sign", private, password, append(flags, ref)...)
}

// cosignVerify returns cosign's verdict on ref.
func cosignVerify(t testing.TB, public, ref string) error {
	t.Helper()
	args := []string{"verify", "--key", public, "--insecure-ignore-tlog", ref}
	if said, err := cosignCommand(t, "", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("cosign verify %s: %w\n%s", ref, err, said)
	}
	return nil
}
