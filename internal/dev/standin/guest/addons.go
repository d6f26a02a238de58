package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

// A manifest that contains refused is reported as not applied.
const refused = "refused-by-the-cluster"

const (
	addonFormat = `{"metadata": {"name": %q}, "spec": {"checksum": "%x"}}`
	// No Helm runs here, so there are no release records. With this driver, a node looks only at the chart's Job.
	chartFormat = `{"metadata": {"name": %q, "namespace": %q},
"spec": {"driver": "configmap", "targetNamespace": %q, "chartContent": %q, "valuesContent": %q}}`
	jobFormat = `{"metadata": {"name": "helm-install-%s", "namespace": %q},
"status": {"conditions": [{"type": "Complete", "status": "True"}]}}`
)

// list prints the Addons, HelmCharts or Jobs of a cluster that has applied the manifests. Any other list is empty.
func list(url string) error {
	files, err := filepath.Glob(dataDir + "/server/manifests/*.yaml")
	items := map[string][]string{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil || strings.Contains(string(content), refused) {
			continue
		}
		objects, err := kube.Parse(file, content)
		if err != nil {
			continue
		}
		items["addons"] = append(items["addons"], fmt.Sprintf(addonFormat, strings.TrimSuffix(filepath.Base(file), ".yaml"), sha256.Sum256(content)))
		for _, o := range objects {
			if o.Kind() == "HelmChart" {
				items["helmcharts"] = append(items["helmcharts"], fmt.Sprintf(chartFormat, o.Name(), o.Namespace(),
					o.Text("spec", "targetNamespace"), o.Text("spec", "chartContent"), o.Text("spec", "valuesContent")))
				items["jobs"] = append(items["jobs"], fmt.Sprintf(jobFormat, o.Name(), o.Namespace()))
			}
		}
	}
	resource, _, _ := strings.Cut(url, "?")
	fmt.Printf(`{"items": [%s]}`, strings.Join(items[path.Base(resource)], ","))
	return err
}
