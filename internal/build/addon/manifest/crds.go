package manifest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// maxAppliedText is the length to which RKE2 truncates strings in its annotation of an applied object.
const maxAppliedText = 64

// LiftedCRDs returns the manifest of the objects that were taken out of a chart's crds/. It marks each so that neither
// RKE2 nor Helm deletes it, because deleting a CRD deletes all its resources.
func LiftedCRDs(objects []kube.Object, namespace string, apis kube.APIs) ([]byte, error) {
	marked := make([]kube.Object, len(objects))
	for i, o := range objects {
		o.Fields = withField(o.Fields, "false", "metadata", "labels", rke2.PruneLabel)
		o.Fields = withField(o.Fields, "keep", "metadata", "annotations", HelmPolicyAnnotation)
		if err := checkAppliedSize(o); err != nil {
			return nil, err
		}
		marked[i] = o
	}
	return Plain(marked, namespace, apis)
}

// checkAppliedSize rejects an object that would not fit in etcd together with the annotation that RKE2 adds. That
// annotation is the object's JSON, with long strings truncated, gzipped and in base64.
func checkAppliedSize(o kube.Object) error {
	size, err := storedSize(o)
	if err != nil {
		return err
	}
	var record bytes.Buffer
	packer := gzip.NewWriter(&record)
	if err := errors.Join(json.NewEncoder(packer).Encode(truncateStrings(o.Fields)), packer.Close()); err != nil {
		return err
	}
	annotation := base64.StdEncoding.EncodedLen(record.Len())
	if annotation > maxAnnotations || size+annotation > maxObject {
		return failure.Input.Errorf("%s: %s has %s, and RKE2 adds an annotation of about %s; the cluster takes at most %s in an object and %s of annotations, "+
			"so give a copy of the chart in which this schema has no descriptions", o.Origin, o, exactSize(size), exactSize(annotation), exactSize(maxObject), exactSize(maxAnnotations))
	}
	return nil
}

func truncateStrings(value any) any {
	switch value := value.(type) {
	case string:
		return value[:min(len(value), maxAppliedText)]
	case kube.Fields:
		cut := make(kube.Fields, len(value))
		for key, inner := range value {
			cut[key] = truncateStrings(inner)
		}
		return cut
	case []any:
		cut := make([]any, len(value))
		for i, inner := range value {
			cut[i] = truncateStrings(inner)
		}
		return cut
	}
	return value
}
