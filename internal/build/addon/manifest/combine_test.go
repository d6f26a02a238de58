package manifest_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
)

func combine(documents ...string) ([]kube.Object, error) {
	objects := parse(strings.Join(documents, "\n---\n"))
	for i := range objects {
		objects[i].Direct = true
	}
	return manifest.Combine(objects, "apps", apis)
}

func TestCopiesThatMeanTheSameBecomeOne(t *testing.T) {
	t.Parallel()
	got, err := combine(
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {priority: 1}}",
		`{"spec": {"priority": 1.0}, "metadata": {"namespace": "apps", "name": "a"}, "kind": "Pod", "apiVersion": "v1"}`,
		"{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: other}}",
		"{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
		"{apiVersion: v1, kind: Namespace, metadata: {name: a, namespace: ignored, creationTimestamp: null, labels: {}}, spec: {}, status: {}}")
	if err != nil || len(got) != 3 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCopiesThatDifferAreRefusedWithBothPlacesAndTheField(t *testing.T) {
	t.Parallel()
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {"
	for field, specs := range map[string][2]string{
		"spec.containers[0].image": {"containers: [{image: a}]", "containers: [{image: b}]"},
		"spec.containers[1]":       {"containers: [{}]", "containers: [{}, {}]"},
		"spec.a":                   {"b: 1", "a: null, b: 2"},
		"spec.large":               {"large: 9007199254740993", "large: 9007199254740992"},
		"spec.text":                {"text: 1", "text: '1'"},
	} {
		_, err := combine(pod+specs[0]+"}}", pod+specs[1]+"}}")
		refused(t, err, "Pod/a is in in.yaml:1 and again in in.yaml:3, and the two differ in "+field+";")
	}
}

func TestTheDifferenceBetweenSecretsShowsNoValue(t *testing.T) {
	t.Parallel()
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: "
	_, err := combine(secret+"{password:hunter2}}", secret+"{z: a}}")
	refused(t, err, "differ in a key of stringData;")
}

const patchMark = "annotations: {bundler.io/patch: merge}"

func TestAPatchChangesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	got, err := combine(
		"{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: apps, "+patchMark+"}, spec: {hostPID: null, containers: [{name: b, imagePullPolicy: Never}]}}",
		"{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {hostPID: true, containers: [{name: a, image: a}, {name: b, image: b}]}}",
		"{apiVersion: a.test/v1, kind: A, metadata: {name: a}, spec: {large: 9007199254740993, list: [a]}}",
		"{apiVersion: a.test/v1, kind: A, metadata: {name: a, "+patchMark+"}, spec: {list: [b]}}")
	want := parse("{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: a}, {name: b, image: b, imagePullPolicy: Never}]}}\n---\n" +
		"{apiVersion: a.test/v1, kind: A, metadata: {name: a}, spec: {large: 9007199254740993, list: [b]}}")
	if text := string(ocitest.Must(kube.Encode(got))); err != nil || text != string(ocitest.Must(kube.Encode(want))) {
		t.Errorf("got %v\n%s", err, text)
	}
}

func TestAPatchThatCannotApplyIsRefused(t *testing.T) {
	t.Parallel()
	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a}]}}"
	for reason, patch := range map[string]string{
		"no object with its":  "metadata: {name: b, " + patchMark + "}",
		"write merge":         "metadata: {name: a, annotations: {bundler.io/patch: true}}",
		"give each item of a": "metadata: {name: a, " + patchMark + "}, spec: {containers: [{image: a}]}",
	} {
		_, err := combine(pod, "{apiVersion: v1, kind: Pod, "+patch+"}")
		refused(t, err, reason)
	}
}
