package profile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadChartVersion(t *testing.T, addon string) (*Profile, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "edge.yaml")
	if err := os.WriteFile(path, []byte("apiVersion: bundler/v1\nname: edge\nrke2: {version: 1.34.3}\naddons:\n  - "+addon+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	prof, _, err := Load(path)
	return prof, err
}

const versionedAddon = "name: a\n    chart: oci://r.test/a\n    version: "

func TestAChartsVersionIsExactOrARange(t *testing.T) {
	t.Parallel()
	for isRange, versions := range map[bool][]string{
		false: {"1.2.3", "v1.2.3", "1.2", "1", "1.47.003", "1.2.3-rc.x", "1.2.3-x", "1.2.3+up0.x", "1.2.3.4", "1.2.3-1.4.5", "1.xyz", `""`, "~", ">-\n      1.2.3"},
		true:  {"^1.2", "~1.2.3", "1.x", "v1.2.X", "1.x.x", "1.*", "x", `"*"`, `">=1.2 <2"`, `">=1.2, <2"`, "<2", "=1.2.3", "^1 || ^2", "1.2 - 1.4", `"!=1.2.3"`, "^1.2.0-0", "~>1.2"},
	} {
		for _, version := range versions {
			prof, err := loadChartVersion(t, versionedAddon+version)
			if err != nil {
				t.Errorf("%s: %v", version, err)
			} else if got := prof.Addons[0].Chart.VersionRange(); (got != "") != isRange {
				t.Errorf("%s gives the range %q", version, got)
			}
		}
	}
}

func TestAMistakenRangeIsRefusedWithItsRemedy(t *testing.T) {
	t.Parallel()
	for addon, want := range map[string]string{
		versionedAddon + ">=1.2":                                "quote a range",
		versionedAddon + ">= 1.2 <2\r":                          "quote a range",
		versionedAddon + ">1.2":                                 "quote a range",
		versionedAddon + ">1":                                   "quote a range",
		versionedAddon + ">2\n    namespace: a":                 "quote a range",
		versionedAddon + "*":                                    "quote a range",
		versionedAddon + "* # any\n    namespace: a":            "quote a range",
		versionedAddon + "!=1.2":                                "quote the value",
		"{name: a, chart: oci://r.test/a, version: >=1}":        "quote a range",
		"{name: a, chart: oci://r.test/a, version: *}":          "quote a range",
		versionedAddon + "latest":                               "not an exact version or a range",
		versionedAddon + "^1.2 && <2":                           "not an exact version or a range",
		versionedAddon + strings.Repeat("^1 || ", 999) + "^2":   "not an exact version or a range",
		"{name: a, chart: 'oci://r.test/a:^1'}":                 "give a range in version",
		"{name: a, chart: 'oci://r.test/a:1.0.0', version: ^1}": "contradicts the tag",
	} {
		if _, err := loadChartVersion(t, addon); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", addon, err, want)
		}
	}
}
