package deployed

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/bundler/bundler/internal/format/kube"
)

const (
	statusDeployed   = "deployed"
	statusSuperseded = "superseded"
	statusFailed     = "failed"
)

const (
	recordType = "helm.sh/release.v1"
	// maxRecord limits a decompressed record. In its Secret, it has at most 1 MiB.
	maxRecord = 128 << 20
)

// record is one revision of a release, which Helm stores in a Secret as gzipped, base64-encoded JSON.
type record struct {
	secret meta
	// whole has every field, so that a copy keeps those that a newer Helm adds.
	whole map[string]json.RawMessage

	Name    string
	Version int
	Info    struct{ Status, Description string }
	Chart   struct {
		Metadata         chartMetadata
		Templates, Files []chartFile
		Values           kube.Fields
		Lock             struct{ Digest string }
	}
	Config      kube.Fields
	Manifest    string
	Hooks       []hook
	ApplyMethod string `json:"apply_method"`
}

func recordsPath(c helmChart) string {
	return "/api/v1/namespaces/" + c.namespace() + "/secrets?labelSelector=" + url.QueryEscape("owner=helm,name="+c.Metadata.Name)
}

// history returns the records of a chart's release, oldest first.
func (v *View) history(ctx context.Context, c helmChart) ([]*record, error) {
	type secret struct {
		Metadata meta
		Data     struct{ Release []byte }
	}
	var records []*record
	for _, s := range list[secret](ctx, v, recordsPath(c)) {
		r, err := decodeRecord(s.Data.Release)
		if err != nil {
			return nil, fmt.Errorf("the Secret %s is not a Helm release record: %w", s.Metadata, err)
		}
		r.secret = s.Metadata
		records = append(records, r)
	}
	slices.SortFunc(records, func(a, b *record) int { return cmp.Compare(a.Version, b.Version) })
	return records, nil
}

func decodeRecord(encoded []byte) (*record, error) {
	plain, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(plain, maxRecord))
	if err != nil {
		return nil, err
	}
	r := &record{}
	err = cmp.Or(json.Unmarshal(text, r), json.Unmarshal(text, &r.whole))
	return r, err
}

// secretJSON encodes the record as a Secret. It reflects changes to Version, Info and Manifest, and a cleared Config.
func (r *record) secretJSON() ([]byte, error) {
	var info kube.Fields
	if err := json.Unmarshal(r.whole["info"], &info); err != nil {
		return nil, err
	}
	info["status"], info["description"] = r.Info.Status, r.Info.Description
	fields := kube.Fields{}
	for key, value := range r.whole {
		fields[key] = value
	}
	fields["version"], fields["info"], fields["manifest"] = r.Version, info, r.Manifest
	if r.Config == nil {
		delete(fields, "config")
	}
	var packed bytes.Buffer
	compressor, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	if err := cmp.Or(json.NewEncoder(compressor).Encode(fields), compressor.Close()); err != nil {
		return nil, err
	}
	labels := map[string]string{}
	maps.Copy(labels, r.secret.Labels)
	maps.Copy(labels, map[string]string{"owner": "helm", "name": r.Name, "status": r.Info.Status, "version": strconv.Itoa(r.Version)})
	return json.Marshal(kube.Fields{
		"apiVersion": "v1", "kind": "Secret", "type": recordType,
		"metadata": kube.Fields{"name": r.secretName(), "labels": labels, "resourceVersion": r.secret.ResourceVersion},
		"data":     kube.Fields{"release": base64.StdEncoding.AppendEncode(nil, packed.Bytes())},
	})
}

func (r *record) secretName() string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", r.Name, r.Version)
}

// failed reports whether Helm began this revision and did not finish it. After a successful retry, Helm may mark the
// failed revision as superseded, and then only its description shows the failure.
func (r *record) failed() bool {
	said := r.Info.Description
	return r.Info.Status == statusFailed || r.pending() ||
		r.Info.Status == statusSuperseded && (strings.Contains(said, `" failed: `) || said == "Initial install underway" || said == "Preparing upgrade")
}

func (r *record) pending() bool {
	return r.Info.Status == "pending-install" || r.Info.Status == "pending-upgrade"
}

type hook struct {
	Kind   string
	Events []string
}

// onlyAtInstall reports whether an install runs the hook and an upgrade does not.
func (h hook) onlyAtInstall() bool {
	return slices.ContainsFunc([]string{"pre-", "post-"}, func(when string) bool {
		return slices.Contains(h.Events, when+"install") && !slices.Contains(h.Events, when+"upgrade")
	})
}

// objects returns the objects that the revision applies, without its hooks.
func (r *record) objects() []kube.Object {
	// Helm has already applied this manifest, so anything that does not parse created no object.
	documents, _ := kube.Documents(r.secretName(), []byte(r.Manifest))
	var objects []kube.Object
	for _, document := range documents {
		fields, _ := document.Value.(kube.Fields)
		found, _ := kube.Flatten(kube.Object{Origin: r.secretName(), Fields: fields})
		objects = append(objects, found...)
	}
	return objects
}
