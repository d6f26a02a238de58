//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestRealCNIPluginsAnswerThroughTheExtractedLink(t *testing.T) {
	const debians = "/usr/lib/cni"
	entries, err := os.ReadDir(debians)
	if len(entries) == 0 {
		lacking(t, "no plugins from containernetworking-plugins in "+debians)
	} else if err != nil {
		t.Fatal(err)
	}
	programs := map[string][]byte{}
	for _, entry := range entries {
		programs[entry.Name()] = ocitest.Must(os.ReadFile(filepath.Join(debians, entry.Name())))
	}
	w := newWorkspace(t)
	// The kept version is scripts, which would not answer if the link led there.
	for version, programs := range map[string]map[string][]byte{"1.7.1": programs, "1.6.2": nil} {
		if err := w.upstream.CNIPlugins(version, rke2.AMD64, programs); err != nil {
			t.Fatal(err)
		}
	}
	bin := filepath.Join(w.extracted(profileHead+"cniPlugins: {version: 1.7.1, keep: [1.6.2]}\n"), "opt/cni/bin")
	if target, err := os.Readlink(bin); target != "1.7.1" {
		t.Errorf("bin links to %q: %v", target, err)
	}
	for name := range programs {
		cmd := exec.CommandContext(t.Context(), filepath.Join(bin, name))
		cmd.Env = []string{"CNI_COMMAND=VERSION"}
		var answer struct{ SupportedVersions []string }
		said := output(t, cmd)
		if err := json.Unmarshal([]byte(said), &answer); err != nil || !slices.Contains(answer.SupportedVersions, "1.0.0") {
			t.Errorf("%s answers %q", name, said)
		}
	}
}

func TestSysusersMakesTheEtcdAccountOfACISTree(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("systemd-sysusers gives its files to root")
	}
	root := newWorkspace(t).extracted(profileHead + "  config: {profile: cis}\n")
	run(t, "systemd-sysusers", "--root", root)
	passwd, group := ocitest.Must(os.ReadFile(filepath.Join(root, "etc/passwd"))), ocitest.Must(os.ReadFile(filepath.Join(root, "etc/group")))
	user := regexp.MustCompile(`(?m)^etcd:x:[1-9]\d*:([1-9]\d*):.*nologin$`).FindSubmatch(passwd)
	if user == nil || !regexp.MustCompile(`(?m)^etcd:x:`+string(user[1])+`:`).Match(group) {
		t.Errorf("no etcd user in a group of that name:\n%s%s", passwd, group)
	}
}
