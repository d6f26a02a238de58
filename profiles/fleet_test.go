package profiles_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func TestEachSiteOfTheFleetJoinsAtTheAddressThatKubeVIPHolds(t *testing.T) {
	enterCopy(t, []string{"fleet.yaml"})
	prof, _, err := profile.Load("fleet.yaml")
	if err != nil {
		t.Fatal(err)
	}
	server, registry := upstream.Start(t), images.Start(t)
	if err := server.Satisfy(prof, 1<<10); err != nil {
		t.Fatal(err)
	}
	registry.Generate(images.Spec{})
	mustRun(t, "keygen", "--output-key-prefix", "test")
	mustRun(t, "build", "fleet.yaml", "-o", "out", "--key", "test.key", "--cache-dir", "cache", "--mirror", server.Mirror(), "--registry-mirror", registry.Mirror())
	save(t, "token", []byte("a token\n"))

	for site, floating := range map[string]string{"berlin": "10.1.0.10", "lisbon": "10.2.0.10", "oslo": "10.3.0.10"} {
		mustRun(t, "apply", "out", "--key", "test.pub", "--root", site, "--arch", "amd64", "--site", "out/sites/"+site+".site", "--node", site+"-2", "--token-file", "token")
		for path, wanted := range map[string][]string{
			rke2.ConfigFile:                        {"server: https://" + floating + ":9345\n", "- " + floating + "\n", "- k8s." + site + ".example.com\n"},
			layout.ManifestsDir + "/kube-vip.yaml": {floating, "cp_enable", "bootstrap: true"},
		} {
			text := string(ocitest.Must(os.ReadFile(filepath.Join(site, path))))
			for _, want := range wanted {
				if !strings.Contains(text, want) {
					t.Errorf("at %s, %s lacks %q:\n%s", site, path, want, text)
				}
			}
		}
	}
}
