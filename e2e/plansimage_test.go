//go:build e2e

package e2e

import (
	"crypto/rand"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/rollout"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
)

// jobs runs a Plan's containers under containerd, with a directory for the node's root.
type jobs struct {
	fleetCluster
	socket, root string
}

// expect runs the container at key in a Plan's spec, which must end with status and say text.
func (j jobs) expect(plan kube.Object, key string, status int, text string) {
	j.t.Helper()
	api := ocitest.Must(url.Parse(j.url))
	// The host's network is that of the test, whose API server is on loopback.
	args := []string{"--address", j.socket, "--namespace", "k8s.io", "run", "--rm", "--snapshotter", "native", "--net-host", "--cgroup", "",
		"--runc-root", filepath.Dir(j.socket) + "/runc", "--fifo-dir", filepath.Dir(j.socket) + "/fifo",
		"--mount", "type=bind,options=rbind:rw,dst=/host,src=" + j.root, "--mount", "type=proc,src=proc,dst=/host/proc,options=ro",
		"--mount", "type=bind,options=bind:rw,dst=/host/dev/null,src=/dev/null",
		"--mount", "type=bind,options=rbind:ro,dst=" + rollout.AccountDir + ",src=" + j.account,
		"--env", "KUBERNETES_SERVICE_HOST=" + api.Hostname(), "--env", "KUBERNETES_SERVICE_PORT=" + api.Port()}
	// kubectl needs this machine's loader.
	for _, dir := range ocitest.Must(filepath.Glob("/lib*")) {
		args = append(args, "--mount", "type=bind,options=rbind:ro,dst=/host"+dir+",src="+dir)
	}
	variables, _ := plan.Get("spec", key, "envs").([]any)
	for _, v := range variables {
		args = append(args, "--env", v.(kube.Fields)["name"].(string)+"="+v.(kube.Fields)["value"].(string))
	}
	// ctr replaces the entry point, where the kubelet adds to it.
	args = append(args, plan.Text("spec", key, "image"), rand.Text(), "/bundler-node", "rollout")
	for _, arg := range plan.Get("spec", key, "args").([]any) {
		args = append(args, arg.(string))
	}
	if key == "upgrade" && plan.Name() != rolloutspec.StagePlan {
		args = append(args, "--wait=1ms")
	}
	cmd := exec.CommandContext(j.t.Context(), need(j.t, "ctr"), args...)
	said, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(said), text) {
		j.t.Fatalf("%s of %s: %v; want exit status %d and %q:\n%s", key, plan.Name(), err, status, text, said)
	}
}

func TestThePlansImageUpgradesAHostUnderContainerd(t *testing.T) {
	ctr, socket := startContainerdAt(t)
	c, o := startFleetCluster(t), newOperator(t)
	j := jobs{c, socket, o.path("root")}
	o.buildAs("v1", rke2Tag, profileHead)
	o.buildAs("v2", nextTag, profileHead)
	o.run("export", "v2", "--since", "v1", "-o", "delta.tar")
	output(t, o.on(j.root, "apply", "v1", "--key", "edge.pub"))
	c.addNode("s1", serverLabels)
	c.join(j.root, "s1")
	build := exec.CommandContext(t.Context(), "go", "build", "-o", j.root+"/usr/bin/systemctl", "./testdata/systemctl")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output(t, build)
	c.write(j.root, map[string]string{"systemctl.log": "", "run/systemd/system/.keep": ""})

	name := startRegistry(t) + "/rollout"
	o.run("plans", "delta.tar", "--image", name, "--key", "edge.key", "--node-binary", o.nodeProgram, "--archive")
	plans := c.applyFile(t, o.path("plans/plans.yaml"))
	stage, servers := plans[0], plans[1]
	image, version := stage.Text("spec", "upgrade", "image"), stage.Text("spec", "version")

	// The image arrives under the Plans' name from a registry, and from the archive alone.
	o.run("push", "plans/rollout", name+":v2")
	if config := run(t, "crane", "config", image); !strings.Contains(config, `"Entrypoint":["/bundler-node","rollout"]`) {
		t.Errorf("the image's config is %s", config)
	}
	run(t, "crane", "validate", "--remote", image)
	ctr("images", "pull", "--plain-http", "--snapshotter", "native", image)
	ctr("images", "remove", "--sync", image)
	ctr("images", "import", "--snapshotter", "native", ocitest.Must(filepath.Glob(o.path("plans/*.tar")))[0])

	holds := func(active string, staged bool, restarts int) {
		t.Helper()
		status, err := generation.ReadStatus(t.Context(), &host.Host{Root: j.root})
		c.must(err)
		notes := ocitest.Must(os.ReadFile(j.root + "/systemctl.log"))
		if status.RKE2.String() != active || (status.Staged != nil) != staged || strings.Count(string(notes), "try-restart") != restarts {
			t.Fatalf("the node has %+v, and systemctl was told:\n%s", status, notes)
		}
	}
	j.expect(servers, "upgrade", 2, "no longer staged")

	o.run("keygen", "--output-key-prefix", "other")
	foreign := ocitest.Must(kube.Parse("plans.yaml", ocitest.Must(os.ReadFile(o.path("plans/plans.yaml")))))[0]
	foreign.Get("spec", "upgrade", "envs").([]any)[0].(kube.Fields)["value"] = string(ocitest.Must(os.ReadFile(o.path("other.pub"))))
	j.expect(foreign, "upgrade", 3, "apply failed on the node")
	holds(rke2Tag, false, 0)

	for _, outcome := range []string{"staged", "unchanged"} {
		j.expect(stage, "upgrade", 0, outcome)
		holds(rke2Tag, true, 0)
	}
	c.resolve(rolloutspec.StagePlan, version)
	c.resolve(rolloutspec.ServersPlan, version)
	c.complete(rolloutspec.StagePlan, version, "s1")
	j.expect(servers, "prepare", 0, "")

	// However often the Job runs, RKE2 is restarted once.
	for range 2 {
		j.expect(servers, "upgrade", 1, "the kubelet of Node s1 is "+rke2Tag)
		holds(nextTag, false, 1)
	}
	c.report("s1", "True", nextTag)
	j.expect(servers, "upgrade", 0, "healthy")
	j.expect(stage, "upgrade", 0, "already runs")
	holds(nextTag, false, 1)

	// The same node now takes the agents' step, which drains.
	agentStep := func(release string, flags ...string) kube.Object {
		o.run(append([]string{"plans", release, "--image", name, "--key", "edge.key", "--node-binary", o.nodeProgram}, flags...)...)
		o.run("push", "plans/rollout", name+":"+release)
		plans := c.applyFile(t, o.path("plans/plans.yaml"))
		ctr("images", "pull", "--plain-http", "--snapshotter", "native", plans[0].Text("spec", "upgrade", "image"))
		j.expect(plans[0], "upgrade", 0, "")
		return plans[2]
	}
	c.addPods("s1")
	o.buildAs("light", nextTag, profileHead+"files: [{path: /etc/motd, content: light}]\n")
	j.expect(agentStep("light"), "upgrade", 0, "the node is not drained")
	c.expectNode(false, "bare daemon job web")
	holds(nextTag, false, 1)

	o.buildAs("heavy", nextTag, profileHead+"files: [{path: /etc/rancher/rke2/config.yaml.d/a.yaml, content: 'debug: true'}]\n")
	j.expect(agentStep("heavy"), "upgrade", 1, "--force-drain")
	c.expectNode(true, "bare daemon job web")
	holds(nextTag, true, 1)
	forced := agentStep("heavy", "--force-drain")
	j.expect(forced, "upgrade", 0, "uncordoned Node s1")
	c.expectNode(false, "daemon job")
	holds(nextTag, false, 2)

	t.Log("a node that somebody else cordoned stays so")
	c.edit("/api/v1/nodes/s1", "", func(o kube.Object) { o.Get("spec").(kube.Fields)["unschedulable"] = true })
	o.buildAs("last", nextTag, profileHead+"files: [{path: /etc/motd, content: last}]\n")
	j.expect(agentStep("last"), "upgrade", 0, "stays cordoned")
	c.expectNode(true, "daemon job")
	holds(nextTag, false, 3)
}
