package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// recordingHelm answers helm status with $STATUS, and notes any other call with its flags for server-side apply.
const recordingHelm = `#!/bin/sh
[ "$1" != status ] || exec echo "$STATUS"
for word; do case $word in install | upgrade | uninstall | --server-side=* | --force-conflicts=*) printf '%s ' "$word" ;; esac; done >>"$CALLS"
`

func TestWhatEachVersionDoesWithARelease(t *testing.T) {
	helm3, helm4, retrying := job{}, job{checksRevision: true}, job{checksRevision: true, hasRetry: true}
	at := func(revision int, status, method string) string {
		return fmt.Sprintf(`{"version": %d, "info": {"status": %q}, "apply_method": %q}`, revision, status, method)
	}
	for name, c := range map[string]struct {
		job                   job
		status, policy, calls string
		fails                 bool
	}{
		"a first install":                      {helm3, "", "abort", "install", false},
		"a first install, on the server":       {retrying, "", "retry", "install --server-side=true --force-conflicts=true", false},
		"reinstall":                            {helm3, at(1, "failed", ""), "reinstall", "uninstall install", false},
		"abort":                                {retrying, at(1, "failed", "ssa"), "abort", "", true},
		"retry, under Helm 3":                  {helm3, at(1, "failed", ""), "retry", "", true},
		"retry, under Helm 4 before it came":   {helm4, at(1, "failed", "ssa"), "retry", "", true},
		"retry":                                {retrying, at(1, "failed", "ssa"), "retry", "upgrade --server-side=auto --force-conflicts=true", false},
		"forcing conflicts, before it came":    {helm4, at(1, "deployed", "ssa"), "abort", "upgrade", false},
		"forcing conflicts, after Helm 3":      {retrying, at(1, "deployed", ""), "retry", "upgrade --server-side=auto --force-conflicts=false", false},
		"an unexpected revision":               {helm4, at(2, "deployed", "ssa"), "abort", "", false},
		"an unexpected revision, under Helm 3": {helm3, at(2, "deployed", ""), "abort", "upgrade", false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "helm"), []byte(recordingHelm), 0o755); err != nil {
				t.Fatal(err)
			}
			for key, value := range map[string]string{
				"PATH": dir + ":" + os.Getenv("PATH"), "CALLS": dir + "/calls", "STATUS": c.status,
				"FAILURE_POLICY": c.policy, "EXPECTED_RELEASE_REVISION": "1", "SERVER_SIDE": "auto", "FORCE_CONFLICTS": "true",
			} {
				t.Setenv(key, value)
			}
			err := c.job.converge()
			calls, _ := os.ReadFile(dir + "/calls")
			if strings.TrimSpace(string(calls)) != c.calls || (err != nil) != c.fails {
				t.Errorf("it ran %q and returned %v; want %q, and failure to be %t", calls, err, c.calls, c.fails)
			}
		})
	}
}
