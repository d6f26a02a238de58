package layout_test

import (
	"fmt"
	"log"

	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

func Example() {
	var tree layout.Tree
	images := append(layout.ImageFolders(), layout.ImageArchive("core.tar.zst", store.BlobOf([]byte("images"))))
	if err := tree.Add("RKE2", images...); err != nil {
		log.Fatal(err)
	}

	cni := layout.CNI{Root: "/opt/cni", Mode: 0o755}
	bridge := layout.NewFile("bridge", 0o755, store.BlobOf([]byte("a program")))
	if err := tree.Add("the plugins", append(cni.Version("1.7.1", []layout.Entry{bridge}), cni.Activate("1.7.1")...)...); err != nil {
		log.Fatal(err)
	}

	for _, entry := range tree.Entries() {
		if entry.Type == layout.Symlink {
			fmt.Println("link", entry.Path, "->", entry.Link)
		} else {
			fmt.Println(entry.Mode, entry.Path)
		}
	}
	fmt.Println(tree.Add("my file", layout.NewFile("/opt/cni/bin/mine", 0o755, store.BlobOf(nil))))
	// Output:
	// 0755 /opt/cni
	// 0755 /opt/cni/1.7.1
	// 0755 /opt/cni/1.7.1/bridge
	// link /opt/cni/bin -> 1.7.1
	// 0750 /var/lib/rancher/rke2/agent
	// 0750 /var/lib/rancher/rke2/agent/images
	// 0644 /var/lib/rancher/rke2/agent/images/core.21b2eed1e328.tar.zst
	// the plugins and my file both need /opt/cni/bin; give one of them another path
}
