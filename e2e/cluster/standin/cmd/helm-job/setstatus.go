package main

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/incluster"
)

// markFailed does the work of klipper-helm's plugin set-status, on the Secret in which Helm keeps a revision.
func (j job) markFailed(revision int) error {
	client, err := incluster.New()
	if err != nil {
		return err
	}
	path := fmt.Sprintf("/api/v1/namespaces/%s/secrets/sh.helm.release.v1.%s.v%d", j.namespace, j.name, revision)
	var secret struct{ Data struct{ Release []byte } }
	if err := client.Call(http.MethodGet, path, nil, &secret); err != nil {
		return err
	}
	failed, err := withFailedStatus(secret.Data.Release)
	if err != nil {
		return err
	}
	type fields = map[string]any
	return client.Call(http.MethodPatch, path, fields{"metadata": fields{"labels": fields{"status": "failed"}}, "data": fields{"release": failed}}, nil)
}

// withFailedStatus changes a record, which is JSON, compressed, in base64.
func withFailedStatus(stored []byte) ([]byte, error) {
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored)))
	if err != nil {
		return nil, err
	}
	var record map[string]any
	if err := json.NewDecoder(reader).Decode(&record); err != nil {
		return nil, err
	}
	info, ok := record["info"].(map[string]any)
	if !ok {
		return nil, errors.New("the release's record has no status")
	}
	info["status"] = "failed"
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	err = errors.Join(json.NewEncoder(writer).Encode(record), writer.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}
