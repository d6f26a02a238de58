//go:build cluster

package cluster

import (
	"io/fs"
	"os"
	"testing"
)

// nginxImage is the default of the chart testdata/nginx.
const nginxImage = "registry.example.com/nginx:1.22"

// testdata returns the files of a directory in testdata, such as a chart, named as build takes them: dir/Chart.yaml.
func testdata(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS("testdata"), dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(readFile(t, "testdata", name))
		}
		return err
	}))
	return files
}
