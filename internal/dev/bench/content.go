package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
)

const binDir = "usr/local/bin"

// release stands in for one of RKE2's, with the real programs of a Kubernetes and a Helm.
type release struct {
	kubernetes, helm string
	// time is that of the files in the layers that each release builds again.
	time int64
	// pulled gives the archives gzip layers.
	pulled bool
}

// The first two are adjacent patch releases. Between the other two, Kubernetes went to the next minor version of Go.
var (
	february = release{kubernetes: "1.32.2", helm: "4.1.0", time: 1739500000}
	march    = release{kubernetes: "1.32.3", helm: "4.1.1", time: 1741800000}
	august   = release{kubernetes: "1.34.0", helm: "4.1.0", time: 1756400000}
	december = release{kubernetes: "1.34.3", helm: "4.1.1", time: 1765400000}
)

func (r release) tag() string { return "v" + r.kubernetes + "+rke2r1" }

func (r release) withGzipLayers() release {
	r.pulled = true
	return r
}

// smallImage is one of core's, with a few bytes of its own on the shared layer.
const smallImage = "rancher/mirrored-pause:3.6"

// archives returns the images of each set, which have the names of upstream's.
func (r release) archives(s shelf) map[rke2.ImageSet]imageArchive {
	kube, version := kubernetes(r.kubernetes), "v"+r.kubernetes+"-rke2r1"
	base := tarOf(s.debianFiles(30e6, "usr/bin", "usr/sbin")...)
	kept := func(from source, names ...string) tarFile { return tarOf(s.programs(binDir, from, names...)...) }
	rebuilt := func(members ...[]member) tarFile { return tarFile{slices.Concat(members...), r.time} }
	named := func(name string, layers ...tarFile) image { return image{"docker.io/rancher/" + name, layers} }
	core := []image{
		named("rke2-runtime:"+version, rebuilt(s.programs("bin", debian, "containerd", "containerd-shim-runc-v2", "ctr"),
			s.programs("bin", kube, "kubectl", "kubelet"), s.programs("bin", debian, "runc"))),
		named("hardened-kubernetes:"+version+"-build20251210", base, rebuilt(s.programs(binDir, kube,
			"kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-scheduler", "kubeadm", "kubectl", "kubelet"))),
		named("klipper-helm:v"+r.helm+"-build20251215", base, rebuilt(s.programs(binDir, helm(r.helm), "helm"))),
		named("hardened-etcd:v3.6.6-k3s1-build20251210", base, kept(tools, "etcd", "etcdctl")),
		named("hardened-coredns:v1.13.1-build20251204", kept(tools, "crane")),
		named("hardened-k8s-metrics-server:v0.8.0-build20251204", kept(tools, "oras")),
	}
	for _, name := range []string{
		strings.TrimPrefix(smallImage, "rancher/"), "hardened-cluster-autoscaler:v1.10.2", "hardened-dns-node-cache:1.26.7",
		"hardened-addon-resizer:1.8.23", "klipper-lb:v0.4.13", "mirrored-ingress-nginx-kube-webhook-certgen:v1.6.5",
		"nginx-ingress-controller:v1.13.5", "rke2-cloud-provider:v1.34.3", "mirrored-sig-storage-snapshot-controller:v8.2.0",
	} {
		core = append(core, named(name, base, tarOf(text("name", name))))
	}
	canal := []image{
		named("hardened-calico:v3.31.2-build20251205", base, kept(debian, "docker-registry")),
		named("hardened-flannel:v0.27.4-build20251204", base, kept(debian, "skopeo")),
	}
	return map[rke2.ImageSet]imageArchive{rke2.Core: {core, r.pulled}, "canal": {canal, r.pulled}}
}

// tarball has for its rke2 the two programs of Kubernetes that no archive holds, which together are about its size.
func (r release) tarball(s shelf) tarFile {
	kube := kubernetes(r.kubernetes)
	members := []member{
		{Name: "bin/rke2", Mode: 0o755, Parts: []span{s.program(kube, "kube-aggregator"), s.program(kube, "kubectl-convert")}},
		{Name: "bin/rke2-killall.sh", Mode: 0o755, Text: "#!/bin/sh\n"},
		{Name: "bin/rke2-uninstall.sh", Mode: 0o755, Text: "#!/bin/sh\n"},
	}
	for _, role := range []string{"agent", "server"} {
		stem := "lib/systemd/system/rke2-" + role
		unit := "[Service]\nExecStart=/usr/local/bin/rke2 " + role + "\n[Install]\nWantedBy=multi-user.target\n"
		members = append(members, text(stem+".env", "HOME=/root\n"), text(stem+".service", unit))
	}
	members = append(members, text("share/rke2/LICENSE.txt", "A stand-in.\n"), text("share/rke2/rke2-cis-sysctl.conf", rke2.CISSysctlsContent))
	return tarFile{members, r.time}
}

func imageName(i int) string { return fmt.Sprintf("registry.example.com/app%d:v1", i) }

// tenImages each have a shared layer of Debian, a program and a tiny layer.
func tenImages(s shelf) (all []image) {
	base := tarOf(s.debianFiles(340e6, "etc", "usr")...)
	programs := append(s.programs(binDir, kubernetes(december.kubernetes), "kube-apiserver", "kube-controller-manager", "kube-proxy",
		"kube-scheduler", "kubeadm", "kubectl", "kubelet", "kube-aggregator", "kubectl-convert"), s.programs(binDir, helm(december.helm), "helm")...)
	for i, program := range programs {
		all = append(all, image{imageName(i), []tarFile{base, tarOf(program), tarOf(text("name", imageName(i)))}})
	}
	return all
}

// smallImages each have three layers of their own, which hold 16 KiB of a program.
func smallImages(s shelf, count int) (all []image) {
	const size = 16 << 10
	program := s.cut(1).program(kubernetes(december.kubernetes), "kube-apiserver")
	room := max(1, program.Size-size)
	for i := range count {
		img := image{Ref: imageName(i)}
		for layer := 3 * i; layer < 3*i+3; layer++ {
			program.Offset, program.Size = int64(layer)*size%room, size
			img.Layers = append(img.Layers, tarOf(member{Name: fmt.Sprint("part", layer), Mode: 0o644, Parts: []span{program}}))
		}
		all = append(all, img)
	}
	return all
}

// addonImage is an image with the Helm of a release, on a layer that stays the same.
func addonImage(s shelf, r release) image {
	program := tarFile{s.programs(binDir, helm(r.helm), "helm"), r.time}
	return image{"registry.example.com/helm:v" + r.helm, []tarFile{tarOf(s.debianFiles(30e6, "usr/bin", "usr/sbin")...), program}}
}
