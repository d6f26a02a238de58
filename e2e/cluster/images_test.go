//go:build cluster

package cluster

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/store"
)

// layer maps paths, with no leading slash, to the content of files that anyone may run.
// A path that ends in a slash is a directory in which anyone may write.
type layer map[string][]byte

func (l layer) tar(t *testing.T) []byte {
	t.Helper()
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(l)) {
		header := &tar.Header{Name: name, Mode: 0o755, Size: int64(len(l[name]))}
		if strings.HasSuffix(name, "/") {
			header.Mode = 0o777
		}
		check(t, archive.WriteHeader(header))
		_, err := archive.Write(l[name])
		check(t, err)
	}
	check(t, archive.Close())
	return packed.Bytes()
}

func busybox(t *testing.T) layer {
	t.Helper()
	return layer{"bin/busybox": readFile(t, setUp, "rootfs/usr/bin/busybox"), "tmp/": nil}
}

const libraries = "usr/lib/x86_64-linux-gnu/"

// loader holds what starts a program that is dynamically linked.
func loader(t *testing.T) layer {
	t.Helper()
	return layer{"lib64/ld-linux-x86-64.so.2": readFile(t, setUp, "rootfs", libraries, "ld-linux-x86-64.so.2")}
}

// publishImage serves an image for amd64 under ref, moving its tag if it has one, and returns its digest.
func (c *cluster) publishImage(ref string, config v1.Config, layers ...layer) store.Digest {
	t := c.t
	t.Helper()
	file := v1.ConfigFile{OS: "linux", Architecture: "amd64", Config: config, RootFS: v1.RootFS{Type: "layers"}}
	manifest := oci.Manifest{SchemaVersion: 2, MediaType: string(types.OCIManifestSchema1)}
	var parts []oci.Content
	for _, files := range layers {
		plain := files.tar(t)
		diffID, _, err := v1.SHA256(bytes.NewReader(plain))
		check(t, err)
		var packed bytes.Buffer
		compressor, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		check(t, err)
		_, err = compressor.Write(plain)
		check(t, err)
		check(t, compressor.Close())
		blob := oci.NewContent(string(types.OCILayer), packed.Bytes())
		parts, manifest.Layers, file.RootFS.DiffIDs = append(parts, blob), append(manifest.Layers, blob.Descriptor), append(file.RootFS.DiffIDs, diffID)
	}
	add := func(mediaType types.MediaType, value any) oci.Descriptor {
		text, err := json.Marshal(value)
		check(t, err)
		parts = append(parts, oci.NewContent(string(mediaType), text))
		return parts[len(parts)-1].Descriptor
	}
	manifest.Config = add(types.OCIConfigJSON, file)
	digest := add(types.OCIManifestSchema1, manifest).Digest
	c.registry.Put(ref, parts...)
	return digest
}

// publishWeb serves an image of busybox that answers with page on port 8080. It has
// paddingMiB of bytes that do not compress, and that are the same for all tags of its repository.
func (c *cluster) publishWeb(ref, page string, paddingMiB int) store.Digest {
	c.t.Helper()
	layers := []layer{busybox(c.t), {"www/index.html": []byte(page)}}
	if paddingMiB > 0 {
		repository, _, _ := strings.Cut(path.Base(ref), ":")
		padding := make([]byte, paddingMiB<<20)
		_, err := rand.NewChaCha8(sha256.Sum256([]byte(repository))).Read(padding)
		check(c.t, err)
		layers = slices.Insert(layers, 1, layer{"padding": padding})
	}
	// As PID 1, httpd would ignore the SIGTERM that asks it to stop.
	config := v1.Config{Cmd: []string{"/bin/busybox", "httpd", "-f", "-p", "8080", "-h", "/www"}, Env: []string{"PATH=/bin"}, StopSignal: "SIGKILL"}
	return c.publishImage(ref, config, layers...)
}

// publishNginx serves an image of Debian's nginx, which reads /etc/nginx/nginx.conf. The image does not have that file.
func (c *cluster) publishNginx(ref string) store.Digest {
	c.t.Helper()
	files := layer{
		"etc/passwd": []byte("root:x:0:0::/:\nnobody:x:65534:65534::/:\n"),
		"etc/group":  []byte("root:x:0:\nnogroup:x:65534:\n"),
		"run/":       nil, "var/lib/nginx/": nil, "var/log/nginx/": nil,
	}
	for wanted := []string{"usr/sbin/nginx"}; len(wanted) > 0; wanted = wanted[1:] {
		if files[wanted[0]] != nil {
			continue
		}
		files[wanted[0]] = readFile(c.t, setUp, "rootfs", wanted[0])
		program, err := elf.NewFile(bytes.NewReader(files[wanted[0]]))
		check(c.t, err)
		needed, err := program.ImportedLibraries()
		check(c.t, err)
		for _, library := range needed {
			wanted = append(wanted, libraries+library)
		}
	}
	return c.publishImage(ref, v1.Config{Entrypoint: []string{"/usr/sbin/nginx", "-g", "daemon off;"}}, loader(c.t), files)
}

// savedImage returns an archive of one image, as docker save writes it.
func savedImage(t *testing.T, ref string, files layer, entrypoint ...string) string {
	t.Helper()
	content := files.tar(t)
	diffID, _, err := v1.SHA256(bytes.NewReader(content))
	check(t, err)
	config, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: "amd64", Config: v1.Config{Entrypoint: entrypoint}, RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{diffID}},
	})
	check(t, err)
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, ref)
	return string(layer{"manifest.json": manifest, "config.json": config, "layer.tar": content}.tar(t))
}
