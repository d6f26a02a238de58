//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/build/addon/podsecurity"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/podtest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestPodSecurityAgreesWithTheAPIServer(t *testing.T) {
	s := startAPIServer(t)
	t.Run("verdicts", s.testVerdicts)
	t.Run("a chart adopts its labelled namespace", s.testAdoption)
}

// podRefusal returns what the server says in a dry run, or "" if it admits the pod. It waits until admission has seen the
// namespace's account.
func (s *apiServer) podRefusal(t *testing.T, pod kube.Object) (said string) {
	t.Helper()
	eventually(t, func() error {
		err := s.call(http.MethodPost, "/api/v1/namespaces/"+pod.Namespace()+"/pods?dryRun=All", pod.Fields, nil)
		if err != nil && strings.Contains(err.Error(), "serviceaccount") {
			return err
		}
		if err != nil {
			said = strings.ReplaceAll(err.Error(), `\"`, `"`)
		}
		return nil
	})
	return said
}

// cisFindings returns bundler's findings for objects in one add-on, at the server's version.
func (s *apiServer) cisFindings(t *testing.T, objects ...kube.Object) []profile.Finding {
	t.Helper()
	var server struct{ GitVersion string }
	if err := s.call(http.MethodGet, "/version", nil, &server); err != nil {
		t.Fatal(err)
	}
	// The exemptions in cisAdmission are those of a series' early patches.
	version := rke2.Version{Major: 1, Minor: ocitest.Must(rke2.ParseVersion(strings.Split(server.GitVersion, "-")[0])).Minor}
	addon := podsecurity.Addon{Addon: profile.Addon{Name: "app"}}
	for _, o := range objects {
		o.Direct = true
		addon.Objects = append(addon.Objects, podsecurity.Object{Object: o, In: o.Namespace()})
	}
	prof := &profile.Profile{RKE2: profile.RKE2{Config: rke2.Config{"profile": rke2.Scalar("cis")}}}
	return podsecurity.Check(prof, version, []podsecurity.Addon{addon})
}

func (s *apiServer) testVerdicts(t *testing.T) {
	refused, total := 0, 0
	for name, labels := range map[string]string{
		"unlabelled": "", "privileged": "enforce: privileged", "baseline": "enforce: baseline", "restricted": "enforce: restricted",
		"old-default": "enforce-version: v1.22", "old-baseline": "enforce: baseline, enforce-version: v1.30", "future": "enforce-version: v1.99",
		"only-warns": "pod-security.kubernetes.io/warn: privileged", "tigera-operator": "enforce: restricted", "compliance-operator-system": "",
	} {
		namespace := parseObject("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}", name, strings.ReplaceAll(labels, "enforce", rke2.EnforceLabel))
		s.apply(t, name, ocitest.Must(kube.Encode([]kube.Object{namespace, parseObject("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: %s}}", name)})))
		for _, c := range podtest.Cases() {
			said, findings := s.podRefusal(t, c.Object(name)), s.cisFindings(t, namespace, c.Object(name))
			total++
			if said == "" && findings == nil {
				continue
			}
			refused++
			_, violations, _ := strings.Cut(said, "violates PodSecurity")
			_, violations, _ = strings.Cut(violations, `": `)
			violations, _, _ = strings.Cut(violations, `","reason"`)
			if violations == "" || len(findings) != 1 || !strings.Contains(findings[0].Message, ": "+violations+"; that needs") {
				t.Errorf("%s in %s: the server says %q, and bundler %v", c.Name, name, said, findings)
			}
		}
	}
	t.Logf("%d of %d pods are refused", refused, total)
	if refused == 0 || refused == total {
		t.Error("the verdicts show nothing")
	}
}

func (s *apiServer) testAdoption(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"ca.crt": s.authority, "app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
		"app/templates/namespace.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: {{ .Release.Namespace }}, labels: {team: a}}\n",
		"config": fmt.Sprintf("{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {token: %q}}], "+
			"clusters: [{name: c, cluster: {server: %q, certificate-authority: ca.crt}}]}", s.token, s.url),
	} {
		ocitest.Must(0, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		ocitest.Must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for _, helm := range []string{"helm", "helm3"} {
		t.Run(helm, func(t *testing.T) {
			namespace := manifest.WithLevel(manifest.AdoptableNamespace(helm, "app"), profile.Baseline, []string{"app"})
			s.apply(t, helm, ocitest.Must(kube.Encode([]kube.Object{namespace})))
			common := []string{"app", filepath.Join(dir, "app"), "--namespace", helm, "--kubeconfig", filepath.Join(dir, "config")}
			run(t, helm, slices.Concat([]string{"install", "--create-namespace"}, common)...)
			run(t, helm, slices.Concat([]string{"upgrade"}, common)...)
			var stored kube.Object
			ocitest.Must(0, s.call(http.MethodGet, "/api/v1/namespaces/"+helm, nil, &stored.Fields))
			if stored.Text("metadata", "labels", rke2.EnforceLabel) != "baseline" || stored.Text("metadata", "labels", "team") != "a" {
				t.Errorf("the namespace has the labels %v", stored.Get("metadata", "labels"))
			}
		})
	}
}
