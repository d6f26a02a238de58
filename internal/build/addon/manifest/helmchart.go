// Package manifest generates the files that RKE2 applies from its manifests directory.
package manifest

import (
	"encoding/base64"
	"fmt"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// MaxChart is the largest chart archive whose base64 fits in the ConfigMap to which the Helm controller copies it.
const MaxChart = maxData / 4 * 3

// SystemNamespace holds every HelmChart that bundler writes.
const SystemNamespace = "kube-system"

const helmAPI = "helm.cattle.io/v1"

// HelmChart returns an add-on's manifest in two pieces. body is only the archive, so new values leave it unchanged.
func HelmChart(addon profile.Addon, version rke2.Version, archive []byte) (head, body []byte, err error) {
	if len(archive) > MaxChart {
		return nil, nil, failure.Input.Errorf("the chart of %s is %s, and RKE2 takes at most %s inline; "+
			"leave files out with .helmignore", addon.Name, exactSize(len(archive)), exactSize(MaxChart))
	}
	spec := kube.Fields{"targetNamespace": addon.Namespace, "createNamespace": true}
	if addon.Chart.Bootstrap {
		spec["bootstrap"] = true
	}
	if addon.Chart.Timeout > 0 {
		spec["timeout"] = addon.Chart.Timeout.String()
	}
	if err := setValues(spec, addon.Chart.Values); err != nil {
		return nil, nil, fmt.Errorf("the values of %s: %w", addon.Name, err)
	}
	if names := addon.Chart.Secrets; names != nil {
		if !version.ReadsValuesSecrets() {
			return nil, nil, failure.Input.Mark(profile.NoValuesSecrets(version))
		}
		// The Helm Job waits for this Secret, and runs again whenever it changes.
		spec["valuesSecrets"] = []kube.Fields{{"name": secretspec.ValuesSecret(addon.Name), "keys": names}}
	}
	chart := object(helmAPI, "HelmChart", SystemNamespace, addon.Name, kube.Fields{"spec": spec})
	// Otherwise RKE2 rewrites the file with values that the chart was not rendered with.
	annotations := kube.Fields{rke2.InjectAnnotation: "false"}
	metadata(chart)["annotations"] = annotations

	body = append(base64.StdEncoding.AppendEncode(nil, archive), '\n')
	size, err := storedSize(chart)
	if err != nil {
		return nil, nil, err
	}
	size += len(body)
	if size > maxObject {
		return nil, nil, failure.Input.Errorf("the chart and values of %s come to %s, and the cluster stores at most %s in one object; "+
			"move large values to a ConfigMap or Secret in an add-on of plain manifests", addon.Name, exactSize(size), exactSize(maxObject))
	}
	// The fields below depend on the release. They are not counted, so that a chart fits either every release or none.
	spec["failurePolicy"] = version.AcceptedPolicy(addon.Chart.FailurePolicy)
	if version.RetriesCharts() {
		// Otherwise a field that someone changed with kubectl fails the next upgrade.
		spec["forceConflicts"] = true
	}
	if addon.Chart.FailurePolicy == rke2.Retry {
		annotations[rke2.RetryAnnotation] = "true"
	}
	if head, err = kube.Encode([]kube.Object{chart}); err != nil {
		return nil, nil, err
	}
	// Keys are sorted, so spec comes last and chartContent can be appended to it.
	return append(head, kube.ChartContentKey...), body, nil
}

// WithFailurePolicy returns a copy of a HelmChart or HelmChartConfig with policy set in the form that version accepts.
func WithFailurePolicy(o kube.Object, version rke2.Version, policy rke2.FailurePolicy) kube.Object {
	o.Fields = withField(o.Fields, string(version.AcceptedPolicy(policy)), "spec", "failurePolicy")
	if o.Kind() == "HelmChart" && policy == rke2.Retry {
		o.Fields = withField(o.Fields, "true", "metadata", "annotations", rke2.RetryAnnotation)
	}
	return o
}

// setValues gives the spec of a HelmChart or a HelmChartConfig its values, if there are any.
func setValues(spec kube.Fields, values profile.Values) error {
	if len(values) == 0 {
		return nil
	}
	text, err := kube.Encode([]kube.Object{{Fields: values}})
	if err != nil {
		return err
	}
	if len(text) > maxData {
		return failure.Input.Errorf("they are %s, and the Secret in which RKE2 keeps them holds %s; "+
			"move large ones to an add-on of plain manifests", bytesize.Size(int64(len(text))), bytesize.Size(maxData))
	}
	spec["valuesContent"] = string(text)
	return nil
}
