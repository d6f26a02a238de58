//go:build cluster

package cluster

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The images of the chart testdata/app. Each answers with its own tag.
const (
	appImage1 = "registry.example.com/app:1"
	appImage2 = "registry.example.com/app:2"
)

// appSite is a cluster at one release of RKE2, whose add-ons a test changes. Each part of a test names
// add-ons of its own, so that it can run alone; those of the parts before then just leave the profile.
type appSite struct {
	*cluster
	release string
}

// newAppSite installs a cluster with no add-ons.
func newAppSite(t *testing.T, release string, names ...string) appSite {
	t.Helper()
	s := appSite{newCluster(t, names...), release}
	s.publishWeb(appImage1, "1", 0)
	s.publishWeb(appImage2, "2", 0)
	s.install(s.bundle())
	return s
}

func (s appSite) part(name string, run func(appSite)) {
	s.t.Run(name, func(t *testing.T) { run(appSite{s.in(t), s.release}) })
}

// app returns an add-on of the chart testdata/app, in the namespace default. more has further keys of the add-on.
func app(name, values string, more ...string) string {
	return fmt.Sprintf("{%s}", strings.Join(slices.Concat([]string{"name: " + name, "chart: ./app", "values: {" + values + "}"}, more), ", "))
}

// bundle builds one with these add-ons, under a name of its own.
func (s appSite) bundle(addons ...string) string {
	s.t.Helper()
	return s.bundleWith(nil, addons...)
}

// bundleWith is bundle with more files beside the profile, which may replace those of the chart.
func (s appSite) bundleWith(files map[string]string, addons ...string) string {
	s.t.Helper()
	name := fmt.Sprint("bundle-", len(glob(s.t, s.media("bundle-*.tar"))))
	// A node refuses a bundle that it has moved on from, so no two may be the same.
	more := fmt.Sprintf("files: [{path: /etc/bundle-name, content: %s}]\naddons: [%s]\n", name, strings.Join(addons, ", "))
	return s.build(name, s.profile(s.release, more), testdata(s.t, "app"), files)
}

// awaitApp waits until the add-on's Service answers with page, from the first node.
func (c *cluster) awaitApp(name, page string) {
	c.t.Helper()
	c.nodes[0].awaitPage(c.serviceURL("default", name), page)
}

// field returns a field of an object in the namespace default, or "" if there is no such object.
func (c *cluster) field(object, path string) string {
	c.t.Helper()
	return c.kubectl("get", object, "--ignore-not-found", "-o", "jsonpath={"+path+"}")
}

// awaitComplaint waits until `bundler-node health` exits with 1 and says all of these.
func (n node) awaitComplaint(texts ...string) {
	n.t.Helper()
	eventually(n.t, fmt.Sprintf("health fails on %s with %q", n.Name, texts), func() error {
		result := n.result("bundler-node", "health")
		if result.Code != 1 || lacking(result.Stderr, texts) != nil {
			return fmt.Errorf("it exits with %d: %s%s", result.Code, result.Stdout, result.Stderr)
		}
		return nil
	})
}

func lacking(text string, wanted []string) []string {
	var lacks []string
	for _, each := range wanted {
		if !strings.Contains(text, each) {
			lacks = append(lacks, each)
		}
	}
	return lacks
}

func wantTexts(t *testing.T, text string, wanted ...string) {
	t.Helper()
	if lacks := lacking(text, wanted); lacks != nil {
		t.Errorf("%q is missing from:\n%s", lacks, text)
	}
}

func wantSame(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

// status returns what `bundler-node status` prints, with single spaces between its columns.
func (n node) status() string {
	n.t.Helper()
	return n.run("sh", "-c", "bundler-node status | tr -s ' '")
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	names, err := filepath.Glob(pattern)
	check(t, err)
	return names
}
