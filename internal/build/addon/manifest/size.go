package manifest

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/kube"
)

const (
	maxData        = 1 << 20 // of a ConfigMap or a Secret
	maxAnnotations = 256 << 10
	// etcd accepts 1.5 MiB per request. Some room is left for what the API server and controllers add.
	maxObject = 3<<19 - 16<<10
)

// exactSize includes the byte count, because a size just over its limit would round to the same text.
func exactSize(n int) string { return fmt.Sprintf("%s (%d bytes)", bytesize.Size(int64(n)), n) }

func storedSize(o kube.Object) (int, error) {
	data, err := json.Marshal(o.Fields)
	return len(data), err
}

// checkSize rejects an object that is too large for the API server.
func checkSize(o kube.Object) error {
	tooBig := func(what string, size, limit int) error {
		return failure.Input.Errorf("%s: %s has %s of %s, and the cluster takes at most %s; split it", o.Origin, o, exactSize(size), what, exactSize(limit))
	}
	annotations := 0
	for key, text := range texts(o, "metadata", "annotations") {
		annotations += len(key) + len(text)
	}
	if annotations > maxAnnotations {
		return tooBig("annotations", annotations, maxAnnotations)
	}
	var size int
	switch o.APIVersion() + " " + o.Kind() {
	case "v1 ConfigMap":
		size = dataSize(texts(o, "data"), texts(o, "binaryData"))
	case "v1 Secret":
		size = dataSize(texts(o, "stringData"), texts(o, "data"))
	}
	if size > maxData {
		return tooBig("data", size, maxData)
	}
	if size > 0 {
		// These are stored as bytes, so their JSON says nothing about their size.
		return nil
	}
	size, err := storedSize(o)
	if err == nil && size > maxObject {
		return tooBig("content", size, maxObject)
	}
	return err
}

func dataSize(plain, encoded map[string]string) int {
	size := 0
	for _, text := range plain {
		size += len(text)
	}
	for key, text := range encoded {
		if _, replaced := plain[key]; !replaced {
			size += (len(text) - strings.Count(text, "\n") - strings.Count(text, "=")) * 3 / 4
		}
	}
	return size
}

func texts(o kube.Object, path ...string) map[string]string {
	fields, _ := o.Get(path...).(kube.Fields)
	found := make(map[string]string, len(fields))
	for key, value := range fields {
		found[key], _ = value.(string)
	}
	return found
}
