//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/pkg/store"
)

func TestRealClientsPullFromServe(t *testing.T) {
	const version, app, own = "1.0.0+up2", "reg.test/app:1.0.0_up2", "rancher/rke2-runtime:v1.34.3-rke2r1"
	w, source := newWorkspace(t), images.Start(t)
	digests := map[string]store.Digest{}
	for ref, spec := range map[string]images.Spec{
		app: {Attestation: true}, "docker.io/library/redis:7": {Docker: true}, "reg.test/library/redis:7": {Arches: []string{"amd64"}},
	} {
		digests[ref] = source.Publish(ref, spec)
	}
	packed := ocitest.Must(upstream.PackChart(upstream.AppChart("app", version, app)))
	w.write("app.tgz", string(packed))
	profile := profileHead + "addons: [{name: app, chart: ./app.tgz}]\nimages: {include: [redis:7, reg.test/library/redis:7]}\n"
	w.run(append(w.buildArgs(profile), "--registry-mirror", source.Mirror())...)
	onlyLoopback(t)
	open, locked := w.serve("out", "--key", "edge.pub"), w.serve(append(w.lockedFlags(), "out")...)
	bundle, ca := open.host+"/bundles/edge:latest", w.path("site.crt")

	t.Run("containerd", func(t *testing.T) {
		ctr, hosts := startContainerd(t), t.TempDir()
		for _, registry := range []string{"docker.io", "reg.test"} {
			text := fmt.Sprintf("server = %[1]q\n[host.%[1]q]\ncapabilities = [\"pull\", \"resolve\"]\nca = %q\n", locked.url, ca)
			if err := os.Mkdir(filepath.Join(hosts, registry), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(hosts, registry, "hosts.toml"), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		want := map[string]store.Digest{
			"docker.io/" + own:                     store.Digest(strings.TrimSpace(run(t, "crane", "digest", open.host+"/"+own))),
			"reg.test/app@" + string(digests[app]): digests[app],
		}
		maps.Copy(want, digests)
		for ref, digest := range want {
			ctr("images", "pull", "--hosts-dir", hosts, "--user", "site:sesame", "--platform", "linux/amd64", "--snapshotter", "native", ref)
			if said := ctr("images", "check", "--snapshotter", "native", fmt.Sprintf("name==%q", ref)); !strings.Contains(said, string(digest)) || !strings.Contains(said, " complete (2/2)") {
				t.Errorf("%s is not %s, whole:\n%s", ref, digest, said)
			}
		}
	})

	t.Run("crane", func(t *testing.T) {
		for ref, digest := range digests {
			if got := strings.TrimSpace(run(t, "crane", "digest", open.host+"/"+ref)); got != string(digest) {
				t.Errorf("%s is %s, not %s", ref, got, digest)
			}
			run(t, "crane", "pull", "--platform", "linux/amd64", open.host+"/"+ref, filepath.Join(t.TempDir(), "image.tar"))
		}
		if files := run(t, "crane", "export", open.host+"/"+own, "-"); !strings.Contains(files, "A stand-in for "+own) {
			t.Error("RKE2's image lacks its file")
		}
		if listed := run(t, "crane", "catalog", open.host) + run(t, "crane", "ls", open.host+"/app"); !strings.Contains(listed, "\ncharts/app\n") || !strings.HasSuffix(listed, "\n1.0.0_up2\n") {
			t.Errorf("crane lists\n%s", listed)
		}
	})

	t.Run("oras, cosign and bundler", func(t *testing.T) {
		run(t, "oras", "cp", "-r", "--from-ca-file", ca, "--from-username", "site", "--from-password", "sesame", "--to-oci-layout", locked.host+"/bundles/edge:latest", w.path("carried")+":v1")
		if err := cosignVerify(t, w.path("edge.pub"), bundle); err != nil {
			t.Error(err)
		}
		output(t, w.command("pull", bundle, "pulled", "--key", "edge.pub"))
		output(t, w.command("apply", bundle, "--key", "edge.pub", "--root", t.TempDir()))
		for _, copied := range []string{"carried", "pulled"} {
			if said := output(t, w.command("verify", copied, "--key", "edge.pub")); !strings.Contains(said, w.digest("out")) {
				t.Errorf("%s is another bundle:\n%s", copied, said)
			}
		}
		for reason, args := range map[string][]string{
			"read-only":  {"tag", "--plain-http", bundle, "moved"},
			"credential": {"resolve", "--ca-file", ca, locked.host + "/bundles/edge:latest"},
		} {
			if said, err := exec.CommandContext(t.Context(), need(t, "oras"), args...).CombinedOutput(); err == nil || !strings.Contains(string(said), reason) {
				t.Errorf("oras %s: %v\n%s", args, err, said)
			}
		}
	})

	t.Run("helm", func(t *testing.T) {
		login := []string{"--ca-file", ca, "--username", "site", "--password", "sesame"}
		for _, from := range [][]string{
			{"app", "--repo", open.url + "/charts"},
			{"oci://" + open.host + "/charts/app", "--plain-http"},
			append([]string{"app", "--version", version, "--repo", locked.url + "/charts"}, login...),
			append([]string{"oci://" + locked.host + "/charts/app", "--version", version}, login...),
		} {
			dir := t.TempDir()
			runHelm(t, append([]string{"pull", "--destination", dir}, from...)...)
			if got := ocitest.Must(filepath.Glob(dir + "/*.tgz")); len(got) != 1 || !bytes.Equal(ocitest.Must(os.ReadFile(got[0])), packed) {
				t.Errorf("helm pull %s gives %v, not the published chart", from, got)
			}
		}
	})
	open.stop(os.Interrupt)
}

func TestDNFInstallsFromServe(t *testing.T) {
	tools, w := newRPMTools(t), newWorkspace(t)
	need(t, "dnf")
	if os.Geteuid() != 0 {
		lacking(t, "dnf installs only as root")
	}
	vendor := tools.newKey("Vendor", "rsa2048")
	own := func(name string, requires ...string) []byte {
		spec := rpmrepo.Spec{Name: name, Version: "1.34.3~rke2r1", Release: "0.el9", Arch: "x86_64", Requires: requires, Files: []rpmrepo.File{{Path: "/usr/bin/" + name}}}
		return tools.sign(tools.build(spec), vendor)
	}
	for address, packages := range map[string][][]byte{
		releaseRepo: {own("rke2-server", "rke2-common"), own("rke2-agent", "rke2-common"), own("rke2-common", "rke2-selinux")},
		commonRepo:  {tools.sign(tools.build(rpmrepo.Spec{Name: "rke2-selinux"}), vendor)},
	} {
		if err := os.CopyFS(w.upstream.Path(address), os.DirFS(tools.repository(packages, &vendor))); err != nil {
			t.Fatal(err)
		}
	}
	w.write("vendor.asc", string(vendor.Public))
	w.run(w.buildArgs(rpmProfile)...)
	onlyLoopback(t)

	s, root, config := w.serve(append(w.lockedFlags(), "out")...), t.TempDir(), t.TempDir()
	settings := run(t, "curl", "--silent", "--fail", "--cacert", w.path("site.crt"), "--user", "site:sesame", s.url+"/rpm/edge/latest/bundler.repo")
	tools.write(config, "site.repo", []byte(settings+"username=site\npassword=sesame\nsslcacert="+w.path("site.crt")+"\n"))
	tools.run("dnf", "-y", "--noplugins", "--config", tools.write(config, "dnf.conf", []byte("[main]\n")), "--setopt=reposdir="+config,
		"--installroot", root, "--releasever=9", "--forcearch=x86_64", "install", "rke2-server")
	installed := tools.run("rpm", "--root", root, "-qa")
	for _, name := range []string{serverRPM, "rke2-common-", "rke2-selinux-", "gpg-pubkey-"} {
		if !strings.Contains(installed, name) {
			t.Errorf("%s is not among\n%s", name, installed)
		}
	}
}

func TestServeOffersALegacySignatureUnderItsTag(t *testing.T) {
	w, ref := newWorkspace(t), startRegistry(t)+"/edge"
	w.run(append(w.buildArgs(profileHead), "--push", ref+":v1")...)
	private, public := cosignKeyPair(t, "")
	cosignSign(t, private, "", ref+"@"+w.digest("out"), "--new-bundle-format=false")
	w.run("pull", ref+":v1", "pulled", "--key", public)
	served := w.serve("pulled").host + "/bundles/edge:latest"
	w.run("verify", served, "--key", public)
	output(t, cosignCommand(t, "", "verify", "--key", public, "--insecure-ignore-tlog", "--new-bundle-format=false", served))
}
