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

// maxAppliedText is how much of each string RKE2 keeps in its record of an applied object.
const maxAppliedText = 64

// LiftedCRDs returns the file of the objects that were taken out of a chart's crds/. Each is marked so that
// neither RKE2 nor Helm ever deletes it, since a CRD takes all its resources with it.
func LiftedCRDs(objects []kube.Object, namespace string, apis kube.APIs) ([]byte, error) {
	marked := make([]kube.Object, len(objects))
	for i, o := range objects {
		o.Fields = with(o.Fields, "false", "metadata", "labels", rke2.PruneLabel)
		o.Fields = with(o.Fields, "keep", "metadata", "annotations", HelmPolicyAnnotation)
		if err := checkAppliedSize(o); err != nil {
			return nil, err
		}
		marked[i] = o
	}
	return Plain(marked, namespace, apis)
}

// checkAppliedSize refuses an object that etcd could not hold together with the
// annotation in which RKE2 records it: its JSON with long strings cut, gzipped and in base64.
func checkAppliedSize(o kube.Object) error {
	size, err := storedSize(o)
	if err != nil {
		return err
	}
	var record bytes.Buffer
	packer := gzip.NewWriter(&record)
	if err := errors.Join(json.NewEncoder(packer).Encode(cutTexts(o.Fields)), packer.Close()); err != nil {
		return err
	}
	annotation := base64.StdEncoding.EncodedLen(record.Len())
	if annotation > maxAnnotations || size+annotation > maxObject {
		return failure.Input.Errorf("%s: %s has %s, and RKE2 adds an annotation of about %s; the cluster takes at most %s in an object and %s of annotations, "+
			"so give a copy of the chart in which this schema has no descriptions", o.Origin, o, exactly(size), exactly(annotation), exactly(maxObject), exactly(maxAnnotations))
	}
	return nil
}

func cutTexts(value any) any {
	switch value := value.(type) {
	case string:
		return value[:min(len(value), maxAppliedText)]
	case kube.Fields:
		cut := make(kube.Fields, len(value))
		for key, inner := range value {
			cut[key] = cutTexts(inner)
		}
		return cut
	case []any:
		cut := make([]any, len(value))
		for i, inner := range value {
			cut[i] = cutTexts(inner)
		}
		return cut
	}
	return value
}
