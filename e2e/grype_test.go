//go:build e2e

package e2e

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
)

// grypeDatabase has no more than the version of its schema. Importing it makes grype create the tables.
const grypeDatabase = `
create table db_metadata (build_timestamp datetime, model integer, revision integer, addition integer);
insert into db_metadata values ('2026-01-01 00:00:00+00:00', 6, 1, 4);`

// madeUpAdvisory says that every version of cobra has a fault.
const madeUpAdvisory = `
insert into providers (id) values ('test');
insert into blobs values (1, '{"id": "TEST-1"}'), (2, '{"ranges": [{"version": {"type": "go", "constraint": "< 99.0.0"}}]}');
insert into vulnerability_handles (id, name, status, provider_id, blob_id) values (1, 'TEST-1', 'active', 'test', 1);
insert into packages values (1, 'go-module', 'github.com/spf13/cobra');
insert into affected_package_handles (vulnerability_id, package_id, blob_id) values (1, 1, 2);`

// grypeFindings has grype read each document in dir, and counts by file how often it finds madeUpAdvisory.
func (w *workspace) grypeFindings(dir string) map[string]int {
	w.t.Helper()
	home := w.t.TempDir()
	grype := func(args ...string) string {
		cmd := exec.CommandContext(w.t.Context(), need(w.t, "grype"), args...)
		cmd.Env = []string{
			"HOME=" + home, "GRYPE_DB_CACHE_DIR=" + home, "GRYPE_CHECK_FOR_APP_UPDATE=false", "GRYPE_DB_AUTO_UPDATE=false",
			"GRYPE_DB_VALIDATE_AGE=false", "GRYPE_DB_VALIDATE_BY_HASH_ON_START=false",
		}
		return output(w.t, cmd)
	}
	run(w.t, "sqlite3", filepath.Join(home, "vulnerability.db"), grypeDatabase)
	grype("db", "import", filepath.Join(home, "vulnerability.db"))
	run(w.t, "sqlite3", filepath.Join(home, "6", "vulnerability.db"), madeUpAdvisory)

	documents, err := filepath.Glob(w.path(dir + "/*.cdx.json"))
	check(w.t, err)
	findings := map[string]int{}
	for _, document := range documents {
		var report struct{ Matches []json.RawMessage }
		check(w.t, json.Unmarshal([]byte(grype("sbom:"+document, "--output", "json")), &report))
		findings[filepath.Base(document)] = len(report.Matches)
	}
	return findings
}
