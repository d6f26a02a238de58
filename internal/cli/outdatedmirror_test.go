package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestOutdatedReadsAMirrorThatAnswers403ForWhatItLacks(t *testing.T) {
	t.Parallel()
	a := newAging(t, "rke2: {version: 1.34.3}\ncniPlugins: {version: 1.7.1}")
	a.Must(os.Remove(a.Upstream.Path(rke2.LatestCNIPluginsURL)))
	a.Must(a.Upstream.CNIPlugins("1.8.0", rke2.AMD64, nil))
	a.Must(a.Upstream.Channel("v1.34", "v1.34.5+rke2r1"))
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := filepath.Join(a.Upstream.Dir, filepath.FromSlash(r.URL.Path))
		if _, err := os.Stat(name); err != nil {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		http.ServeFile(w, r, name)
	}))
	t.Cleanup(bucket.Close)
	a.wantItems(a.items(0, "--mirror", "*="+bucket.URL), map[string]string{
		"RKE2": `outdated \S+ \S+ v1.34.5`, "CNI plugins": "outdated 1.7.1 1.7.1 1.8.0",
	})

	a.Upstream.Add(faults.Fault{Kind: faults.Status, Code: http.StatusForbidden, Path: "/"})
	a.wantItems(a.items(4), map[string]string{"RKE2": "unknown", "CNI plugins": "unknown"})
}

func TestOutdatedSaysWhatTheOtherChannelsHave(t *testing.T) {
	t.Parallel()
	a := newAging(t, "rke2: {version: stable}")
	a.run(0, "lock")
	a.Must(os.Remove(a.Upstream.Path(rke2.Channel("v1.34").URL())))
	a.Must(a.Upstream.Channel("stable", "v1.33.9+rke2r1"))
	a.wantItems(a.items(0), map[string]string{"RKE2": "outdated .*go back to an older version"})

	a.Must(os.Remove(a.Upstream.Path(rke2.Channel("stable").URL())))
	a.Must(a.Upstream.Channel("v1.34", "v1.34.5+rke2r1"))
	a.wantItems(a.items(4), map[string]string{"RKE2": `unknown v1.34.3\S+  v1.34.5`})
}

func TestJSONNamesTheLockThatCannotBeRead(t *testing.T) {
	t.Parallel()
	a := newAging(t, "rke2: {version: stable}")
	a.Write(buildtest.LockFile, "junk\n")
	a.matches(a.run(2, "outdated", "--json"), `"file": ".*`+buildtest.LockFile+`",\s+"line": 1`)
}
