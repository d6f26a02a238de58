//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/standin/faults"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const sitePause = "rancher/mirrored-pause:3.6"

// pushImages returns the registries.yaml, and all else that was said.
func (w *workspace) pushImages(target string) (registries rke2.Registries, said string) {
	w.t.Helper()
	var stderr strings.Builder
	cmd := w.command("push", "--images", "out", target, "--key", "edge.pub")
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err == nil {
		err = yaml.UnmarshalStrict(stdout, &registries)
	}
	if err != nil {
		w.t.Fatalf("%v\n%s%s", err, stdout, &stderr)
	}
	return registries, stderr.String()
}

// hostsFor writes the hosts.toml files that RKE2 would make of registries. Only
// its fork of containerd rewrites names, so a prefix becomes the endpoint's path.
// The mirror is also the server, so that a miss goes nowhere else.
func hostsFor(t *testing.T, registries rke2.Registries) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, mirror := range registries.Mirrors {
		text := fmt.Sprintf("server = %q\n[host.%[1]q]\ncapabilities = [\"pull\", \"resolve\"]\n", mirror.Endpoint[0])
		for pattern, replacement := range mirror.Rewrite {
			prefix, ok := strings.CutSuffix(regexp.MustCompile(pattern).ReplaceAllString("any/name", replacement), "/any/name")
			if !ok {
				t.Fatalf("the rule %q: %q is not a prefix", pattern, replacement)
			}
			text = fmt.Sprintf("server = %q\n[host.%q]\ncapabilities = [\"pull\", \"resolve\"]\noverride_path = true\n", mirror.Endpoint[0], mirror.Endpoint[0]+"/v2/"+prefix)
		}
		if err := os.MkdirAll(filepath.Join(dir, name), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name, "hosts.toml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// recordWrites stands before a registry, and notes each answer to a request that would change it.
func recordWrites(t *testing.T, host string) (front string, take func() []string) {
	var mu sync.Mutex
	var writes []string
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host})
	proxy.ModifyResponse = func(resp *http.Response) error {
		if req := resp.Request; req.Method != http.MethodGet && req.Method != http.MethodHead {
			mu.Lock()
			defer mu.Unlock()
			writes = append(writes, fmt.Sprintf("%d %s %s mount=%s digest=%s", resp.StatusCode, req.Method, req.URL.Path, req.URL.Query().Get("mount"), req.URL.Query().Get("digest")))
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), func() (taken []string) {
		mu.Lock()
		defer mu.Unlock()
		taken, writes = writes, nil
		return taken
	}
}

func TestDockerRegistryReceivesEveryImage(t *testing.T) {
	w, origin := newWorkspace(t), images.Start(t)
	if err := w.upstream.Release(upstream.Release{Tag: rke2Tag, Arches: []rke2.Arch{rke2.AMD64, rke2.ARM64}, Payload: 256 << 10}); err != nil {
		t.Fatal(err)
	}
	more := []string{"amd64", "s390x", "arm64"}
	specs := map[string]images.Spec{
		"docker.io/team/whole:v1":  {Layers: []string{"base", "whole"}},
		"quay.io/team/whole:v1":    {Layers: []string{"base", "namesake"}, Docker: true},
		"quay.io/team/sparse:v1":   {Arches: more, Attestation: true},
		"quay.io/team/list:v1":     {Arches: more, Docker: true},
		"quay.io/team/nested:v1":   {Arches: more, Nested: true},
		"quay.io/team/attested:v1": {Attestation: true},
	}
	var include []string
	digests := map[string]string{}
	for ref, spec := range specs {
		digests[ref], include = string(origin.Publish(ref, spec)), append(include, ref)
	}
	pinned := "quay.io/team/sparse@" + digests["quay.io/team/sparse:v1"]
	w.run(append(w.buildArgs(profileHead+"arch: [amd64, arm64]\nimages: {include: ["+strings.Join(append(include, pinned), ", ")+"]}\n"), "--registry-mirror", origin.Mirror())...)

	site, writes := recordWrites(t, startRegistry(t))
	registries, said := w.pushImages(site)
	for _, text := range []string{"refuses an index", "the bundle pins " + pinned, "bundler serve"} {
		if !strings.Contains(said, text) {
			t.Errorf("it does not say %q:\n%s", text, said)
		}
	}
	base := specs["docker.io/team/whole:v1"].Parts("docker.io/team/whole:v1")[0].Digest
	first := strings.Join(writes(), "\n")
	if strings.Count(first, "digest="+string(base)) != 1 || !regexp.MustCompile(`201 POST \S+ mount=`+string(base)).MatchString(first) {
		t.Errorf("%s was not sent once and mounted once:\n%s", base, first)
	}

	for ref, spec := range specs {
		registry, rest, _ := strings.Cut(ref, "/")
		repository, _, _ := strings.Cut(rest, ":")
		for pattern, replacement := range registries.Mirrors[registry].Rewrite {
			repository = regexp.MustCompile(pattern).ReplaceAllString(repository, replacement)
		}
		at := site + "/" + repository + ":v1"
		got := strings.TrimSpace(run(t, "crane", "digest", at))
		if whole := strings.Contains(ref, "whole"); whole != (got == digests[ref]) || !whole && !strings.Contains(said, ref+"@"+digests[ref]+" is now "+got) {
			t.Errorf("%s is %s, and was %s:\n%s", at, got, digests[ref], said)
		}
		run(t, "crane", "validate", "--remote", at)
		if spec.Nested {
			continue
		}
		parts := spec.Parts(ref)
		var index oci.Index
		if err := json.Unmarshal(parts[len(parts)-1].Data, &index); err != nil {
			t.Fatal(err)
		}
		for _, arch := range []string{"amd64", "arm64"} {
			want := index.Manifests[slices.IndexFunc(index.Manifests, func(d oci.Descriptor) bool { return d.Platform.Architecture == arch })]
			if got := run(t, "crane", "digest", "--platform", "linux/"+arch, at); strings.TrimSpace(got) != string(want.Digest) {
				t.Errorf("%s is %s on %s, not %s", at, got, arch, want.Digest)
			}
		}
	}
	for _, arch := range []string{"amd64", "arm64"} {
		if files := run(t, "crane", "export", "--platform", "linux/"+arch, site+"/"+sitePause, "-"); !strings.Contains(files, "A stand-in for "+sitePause+" on linux/"+arch) {
			t.Errorf("RKE2's image is not the one for %s", arch)
		}
	}

	// All that is offered again is one index, in case the registry has been told to take it.
	if _, said = w.pushImages(site); !strings.Contains(said, " 0 B; the registry already had") {
		t.Errorf("a second push says:\n%s", said)
	}
	if again := writes(); len(again) != 1 || !strings.HasPrefix(again[0], "400 PUT") {
		t.Errorf("a second push wrote %q", again)
	}
}

func TestContainerdPullsWhatWasPushed(t *testing.T) {
	w, origin := newWorkspace(t), images.Start(t)
	origin.Publish("quay.io/team/app:v1", images.Spec{Attestation: true})
	origin.Publish("quay.io/team/nested:v1", images.Spec{Nested: true})
	single := origin.Publish("ghcr.io/team/single:v1", images.Spec{Single: true, Docker: true})
	pinned := "ghcr.io/team/single@" + string(single)
	w.run(append(w.buildArgs(profileHead+"images: {include: [quay.io/team/app:v1, quay.io/team/nested:v1, "+pinned+"]}\n"), "--registry-mirror", origin.Mirror())...)

	// Should ctr pass over a hosts.toml, it ends at this proxy, which has no routes.
	proxy := &faults.Proxy{}
	deadEnd := httptest.NewServer(proxy)
	defer deadEnd.Close()
	for variable, value := range map[string]string{"HTTPS_PROXY": deadEnd.URL, "HTTP_PROXY": deadEnd.URL, "NO_PROXY": "", "no_proxy": ""} {
		t.Setenv(variable, value)
	}
	for name, prefix := range map[string]string{"plain": "", "prefix": "/sites/edge"} {
		t.Run(name, func(t *testing.T) {
			ctr := startContainerd(t)
			registries, _ := w.pushImages(startRegistry(t) + prefix)
			hosts := hostsFor(t, registries)
			for _, ref := range []string{"quay.io/team/app:v1", "quay.io/team/nested:v1", pinned, "docker.io/" + sitePause, "docker.io/rancher/rke2-runtime:v1.34.3-rke2r1"} {
				// Unpacking holds each layer to the config's digest of it.
				ctr("images", "pull", "--hosts-dir", hosts, "--platform", "linux/amd64", "--snapshotter", "native", ref)
				if said := ctr("images", "check", "--snapshotter", "native", fmt.Sprintf("name==%q", ref)); !strings.Contains(said, " complete (2/2)") {
					t.Errorf("%s is not whole:\n%s", ref, said)
				}
			}
		})
	}
	if targets := proxy.Targets(); len(targets) > 0 {
		t.Errorf("ctr tried to reach %v", targets)
	}
}
