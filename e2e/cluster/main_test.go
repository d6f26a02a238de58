//go:build cluster

package cluster

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/bundler/bundler/e2e/cluster/lab"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
)

var (
	// setUp is the directory that scripts/cluster.sh has filled.
	setUp = os.Getenv("BUNDLER_TEST_CLUSTER")
	// scratch holds what the tests of one run share: the upstream site and bundler's cache.
	scratch string
	// site plays the internet's downloads, at siteURL.
	site    upstream.Site
	siteURL string
)

func TestMain(m *testing.M) {
	lab.Main()
	if err := runTests(m); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	if !filepath.IsAbs(setUp) {
		return fmt.Errorf("BUNDLER_TEST_CLUSTER is %q, not an absolute path; run these tests with make e2e-cluster", setUp)
	}
	// A lab with no hosts has a directory that is removed however this process ends.
	shared, err := lab.Start(lab.Options{})
	if err != nil {
		return err
	}
	scratch = shared.Media()
	site = upstream.Site{Dir: filepath.Join(scratch, "site")}
	server := httptest.NewServer(site)
	defer server.Close()
	siteURL = server.URL
	m.Run()
	return shared.Close()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return data
}

// patience is how long a test waits for anything. It is generous, since the machine may be busy.
const patience = 4 * time.Minute

// eventually calls attempt until it returns nil. If it never does, the test fails with its last error.
func eventually(t *testing.T, what string, attempt func() error) {
	t.Helper()
	began := time.Now()
	// Most attempts start kubectl, so frequent ones would slow what they wait for.
	for err := attempt(); err != nil; err = attempt() {
		if time.Since(began) > patience {
			t.Fatalf("waited %s in vain until %s: %v", patience, what, err)
		}
		time.Sleep(time.Second)
	}
	t.Logf("%s, after %.0f s", what, time.Since(began).Seconds())
}
