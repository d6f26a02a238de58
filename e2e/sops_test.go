//go:build e2e

package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestSecretsAreTakenOnlyOnceSOPSOrAgeHasDecryptedThem(t *testing.T) {
	w := newWorkspace(t)
	w.run(w.buildArgs(profileHead + "secrets: [{name: s3, path: /etc/rancher/rke2/config.yaml.d/s3.yaml}]\n")...)
	const settings = "etcd-s3-secret-key: hunter2\n"
	w.write("plain", settings)
	identity, plain := w.path("identity"), w.path("plain")
	run(t, "age-keygen", "-o", identity)
	t.Setenv("SOPS_AGE_KEY_FILE", identity)
	recipient := strings.TrimSpace(run(t, "age-keygen", "-y", identity))
	if err := os.Mkdir(w.path("secrets"), 0o700); err != nil {
		t.Fatal(err)
	}
	sops := func(verb, form string) []string {
		return []string{"sops", verb, "--age", recipient, "--input-type", form, "--output-type", form}
	}
	for _, c := range []struct {
		tool             string
		encrypt, decrypt []string
	}{
		{"SOPS", sops("--encrypt", "yaml"), sops("--decrypt", "yaml")},
		{"SOPS", sops("--encrypt", "binary"), sops("--decrypt", "binary")},
		{"age", []string{"age", "-r", recipient}, []string{"age", "-d", "-i", identity}},
		{"age", []string{"age", "-a", "-r", recipient}, []string{"age", "-d", "-i", identity}},
	} {
		root := t.TempDir()
		apply := []string{"apply", "out/oci", "--key", "edge.pub", "--root", root, "--arch", "amd64", "--secrets", "secrets"}
		w.write("secrets/s3", run(t, c.encrypt[0], append(c.encrypt[1:], plain)...))
		w.rejects(apply, "the secret s3 is still encrypted with "+c.tool)
		w.write("secrets/s3", run(t, c.decrypt[0], append(c.decrypt[1:], w.path("secrets/s3"))...))
		w.run(apply...)
		if got, err := os.ReadFile(root + "/etc/rancher/rke2/config.yaml.d/s3.yaml"); string(got) != settings {
			t.Errorf("%v gives %q, %v", c.decrypt, got, err)
		}
	}
}
