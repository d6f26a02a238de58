//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/bundler/bundler/e2e/cluster/lab"
	"github.com/bundler/bundler/internal/dev/standin/images"
)

const cniVersion = "1.7.1"

// hostEnv lets a command on a host use bundler-node, kubectl, helm and ctr with no flags.
var hostEnv = []string{
	"PATH=/media/bin:/usr/local/bin:/usr/sbin:/usr/bin:" + standinDir, "HOME=/root", "KUBECONFIG=/etc/rancher/rke2/rke2.yaml",
	"CONTAINERD_ADDRESS=/run/k3s/containerd/containerd.sock", "CONTAINERD_NAMESPACE=k8s.io",
}

// cluster is some hosts, and a workstation that builds bundles for them.
type cluster struct {
	t        *testing.T
	lab      *lab.Lab
	nodes    []node
	registry *images.Registry
	programs programs
}

// newCluster boots hosts that have nothing installed. They are named s1, s2 and so on for
// servers, at 192.0.2.11 and up, and a1 and so on for agents, at 192.0.2.21 and up. The first starts the cluster.
func newCluster(t *testing.T, names ...string) *cluster {
	t.Helper()
	l, err := lab.Start(lab.Options{Root: filepath.Join(setUp, "rootfs"), Mounts: map[string]string{standinDir: filepath.Join(setUp, "bin")}, Env: hostEnv})
	check(t, err)
	c := &cluster{t: t, lab: l, registry: images.Start(t)}
	t.Cleanup(func() {
		if t.Failed() {
			c.diagnose()
			c.linger()
		}
		check(t, l.Close())
	})
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, name := range names {
		number, err := strconv.Atoi(name[1:])
		check(t, err)
		host, err := l.Add(ctx, name, map[byte]int{'s': 10, 'a': 20}[name[0]]+number)
		check(t, err)
		c.nodes = append(c.nodes, node{host, t})
	}
	c.use(currentPrograms(t))
	c.writeFiles(map[string]string{"token": "the token of a test\n"})
	c.bundler("keygen", "--output-key-prefix", "site")
	return c
}

// in returns the same cluster for a subtest, which is then the one that its helpers fail.
func (c *cluster) in(t *testing.T) *cluster {
	other := *c
	other.t, other.nodes = t, nil
	for _, n := range c.nodes {
		other.nodes = append(other.nodes, node{n.Host, t})
	}
	return &other
}

func (c *cluster) node(name string) node {
	c.t.Helper()
	for _, n := range c.nodes {
		if n.Name == name {
			return n
		}
	}
	c.t.Fatalf("the cluster has no node %s", name)
	return node{}
}

// use chooses the bundler that builds from now on, and the bundler-node that hosts have on their PATH.
func (c *cluster) use(p programs) {
	c.t.Helper()
	c.programs = p
	check(c.t, os.RemoveAll(c.media("bin")))
	check(c.t, os.Mkdir(c.media("bin"), 0o755))
	check(c.t, os.WriteFile(c.media("bin/bundler-node"), readFile(c.t, string(p), "bundler-node"), 0o755))
}

// media returns where this machine has what hosts see as /media/name.
func (c *cluster) media(name string) string { return filepath.Join(c.lab.Media(), name) }

// writeFiles writes files into /media.
func (c *cluster) writeFiles(files map[string]string) {
	c.t.Helper()
	for name, text := range files {
		check(c.t, os.MkdirAll(filepath.Dir(c.media(name)), 0o755))
		check(c.t, os.WriteFile(c.media(name), []byte(text), 0o644))
	}
}

// bundler runs bundler in the directory that hosts see as /media, with mirrors on loopback for everything. It must succeed.
func (c *cluster) bundler(args ...string) string {
	c.t.Helper()
	cmd := exec.CommandContext(c.t.Context(), filepath.Join(string(c.programs), "bundler"), args...)
	cmd.Dir = c.lab.Media()
	cmd.Env = []string{
		"HOME=" + c.media("home"), "COSIGN_PASSWORD=test", "BUNDLER_CACHE_DIR=" + filepath.Join(scratch, "cache"),
		"BUNDLER_MIRROR=*=" + siteURL, "BUNDLER_REGISTRY_MIRROR=" + c.registry.Mirror(),
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("bundler %s: %v\n%s%s", strings.Join(args, " "), err, output, &stderr)
	}
	return string(output)
}

// profile returns a profile for this cluster's nodes, and publishes its release. It ends
// inside the section rke2, so more may start with keys indented by two spaces, and go on with other sections.
func (c *cluster) profile(release, more string) string {
	c.t.Helper()
	publishRelease(c.t, release)
	text := "apiVersion: bundler/v1\nname: site\nnetwork: {provider: none}\ncniPlugins: {version: " + cniVersion + "}\ncluster:\n  nodes:\n"
	for i, n := range c.nodes {
		role := map[byte]string{'s': "server", 'a': "agent"}[n.Name[0]]
		text += fmt.Sprintf("    - {name: %s, role: %s, address: %s/24, bootstrap: %t}\n", n.Name, role, n.Address, i == 0)
	}
	return text + "rke2:\n  version: " + release + "\n" + more
}

// build builds a profile, with files beside it and no earlier lock, into the signed bundle /media/NAME/oci.
// It exports that, and returns the path at which hosts find the export: /media/NAME.tar.
func (c *cluster) build(name, profile string, files ...map[string]string) string {
	c.t.Helper()
	source := name + "-source/"
	check(c.t, os.RemoveAll(c.media(source)))
	for _, some := range append(files, map[string]string{"site.yaml": profile}) {
		c.writeFiles(under(source, some))
	}
	c.bundler("build", source+"site.yaml", "-o", name, "--key", "site.key")
	c.bundler("export", name, "-o", name+".tar")
	return "/media/" + name + ".tar"
}

// under returns files with a directory put before each name.
func under(dir string, files map[string]string) map[string]string {
	moved := map[string]string{}
	for name, text := range files {
		moved[filepath.Join(dir, name)] = text
	}
	return moved
}

// install applies a bundle on every node, and waits until all are healthy.
func (c *cluster) install(bundle string) {
	c.t.Helper()
	for _, n := range c.nodes {
		n.apply(bundle)
	}
	for _, n := range c.nodes {
		n.awaitHealth()
	}
}

// kubectl runs on the first node, as the administrator. It must succeed.
func (c *cluster) kubectl(args ...string) string {
	c.t.Helper()
	return c.nodes[0].run(append([]string{"kubectl"}, args...)...)
}

// serviceURL waits for a Service to exist, and returns the URL of its first port, which every node can reach.
func (c *cluster) serviceURL(namespace, name string) (url string) {
	c.t.Helper()
	eventually(c.t, "the Service "+name+" exists", func() (err error) {
		url, err = c.nodes[0].try("kubectl", "get", "service", name, "-n", namespace, "-o", "jsonpath=http://{.spec.clusterIP}:{.spec.ports[0].port}/")
		return err
	})
	return url
}
