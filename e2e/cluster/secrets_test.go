//go:build cluster

package cluster

import (
	"strings"
	"testing"
)

// readerChart serves the value motto as /motto, and the key of the Secret db as /password. It has its own Namespace.
var readerChart = map[string]string{
	"Chart.yaml": "apiVersion: v2\nname: reader\nversion: 1.0.0\n",
	"templates/reader.yaml": `{{ $motto := .Values.motto | default "none" }}
{{ if hasPrefix "refused" $motto }}{{ fail (print $motto " is no motto") }}{{ end }}
{apiVersion: v1, kind: Namespace, metadata: {name: apps}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reader}
spec:
  selector: {matchLabels: {app: reader}}
  template:
    metadata: {labels: {app: reader}, annotations: {motto: {{ quote $motto }}}}
    spec:
      containers: [{name: main, image: "` + appImage1 + `", volumeMounts: [{name: pages, mountPath: /www}]}]
      volumes:
        - name: pages
          projected:
            sources:
              - secret: {name: db}
              - downwardAPI: {items: [{path: motto, fieldRef: {fieldPath: "metadata.annotations['motto']"}}]}
---
{apiVersion: v1, kind: Service, metadata: {name: reader}, spec: {selector: {app: reader}, ports: [{port: 80, targetPort: 8080}]}}
`,
}

func TestAPodReadsSuppliedSecrets(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "s1")
	c.publishWeb(appImage1, "1", 0)
	build := func(name, secrets string) string {
		more := "addons: [{name: reader, chart: ./reader, namespace: apps}]\nsecrets:\n  - {name: db, secret: {namespace: apps, name: db, key: password}}\n"
		return c.build(name, c.profile(retryRelease, more+secrets), under("reader", readerChart))
	}
	first := build("first", `  - {name: values, valuesFor: reader, example: {motto: x}}
  - {name: old, secret: {namespace: apps, name: db, key: old}}
  - {name: cert, secret: {namespace: web, name: site, key: tls.crt}}
  - {name: key, secret: {namespace: web, name: site, key: tls.key}}
  - {name: lone, secret: {namespace: web, name: lone, key: a}}
`)
	second := build("second", "  - {name: cert, secret: {namespace: web, name: site, key: tls.crt}}\n")
	c.writeFiles(map[string]string{
		"one/db": "whisper-db1\n", "one/values": "motto: whisper-values1", "one/old": "o", "one/cert": "c", "one/key": "k", "one/lone": "l",
		"bad/values": "motto: refused-whisper", "two/db": "whisper-db2\n", "two/values": "motto: whisper-values2",
	})
	s1 := c.node("s1")
	// The kubelet may take a minute to refresh a mounted Secret, but each new motto brings a new pod.
	serves := func(password, motto string) {
		t.Helper()
		s1.awaitHealth()
		// Health must not pass until Helm has deployed the values.
		wantSame(t, "the motto", c.kubectl("get", "-n", "apps", "deployment/reader", "-o", "jsonpath={.spec.template.metadata.annotations.motto}"), motto)
		url := strings.TrimSuffix(c.serviceURL("apps", "reader"), "/")
		s1.awaitPage(url+"/motto", motto)
		s1.awaitPage(url+"/password", password)
	}
	secrets := func(namespace string) string {
		return c.kubectl("get", "secrets", "-n", namespace, "-l", "owner!=helm", "-o", `go-template={{range .items}}{{.metadata.name}} {{.type}}{{range $key, $_ := .data}} {{$key}}{{end}};{{end}}`)
	}
	quiet := func(text string) {
		t.Helper()
		if strings.Contains(text, "whisper") || strings.Contains(text, "d2hpc3Blc") {
			t.Errorf("a secret is in:\n%.3000s", text[max(0, strings.Index(text, "whisper")-300):])
		}
	}

	quiet(s1.apply(first, "--secrets", "/media/one"))
	serves("whisper-db1", "whisper-values1")
	wantSame(t, "the Secrets", secrets("web"), "lone Opaque a;site kubernetes.io/tls tls.crt tls.key;")

	t.Log("a value that the chart refuses, and quotes, is in neither health nor the report")
	s1.run("bundler-node", "apply", "--secrets", "/media/bad")
	s1.awaitComplaint("add-on reader", "[removed] is no motto")
	quiet(reportOf(s1))

	t.Log("both are replaced")
	s1.run("bundler-node", "apply", "--secrets", "/media/two")
	serves("whisper-db2", "whisper-values2")
	quiet(reportOf(s1))

	t.Log("what the next profile drops leaves the cluster, and a Secret changes its type")
	s1.apply(second)
	serves("whisper-db2", "none")
	wantSame(t, "the Secrets", secrets("web")+secrets("apps"), "site Opaque tls.crt;db Opaque password;")
}
