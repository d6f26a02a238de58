package deployed

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/internal/format/kube"
)

type chartMetadata struct{ Name, Version, AppVersion string }

func (m chartMetadata) String() string { return m.Name + " " + m.Version }

type chartFile struct {
	Name string
	Data []byte
}

// packedChart is the top-level chart of an archive. Subcharts are left out, as they are in Helm's records.
type packedChart struct {
	metadata chartMetadata
	files    map[string][]byte
}

// chartLimits uses Helm's own size limit.
var chartLimits = archive.Limits{Members: 100_000, Bytes: 100 << 20}

func unpack(content string) (*packedChart, error) {
	chart := &packedChart{files: map[string][]byte{}}
	err := archive.WalkFile(base64.NewDecoder(base64.StdEncoding, strings.NewReader(content)), ".tgz", chartLimits, func(header *tar.Header, member io.Reader) error {
		_, name, _ := strings.Cut(header.Name, "/")
		if header.Typeflag != tar.TypeReg || strings.HasPrefix(name, "charts/") {
			return nil
		}
		data, err := io.ReadAll(member)
		// Helm strips a UTF-8 byte-order mark, but leaves alone any file that merely looks like UTF-16.
		if utf8.Valid(data[:min(3, len(data))]) {
			data = textfile.Decode(data)
		}
		chart.files[name] = data
		return err
	})
	if err != nil {
		return nil, err
	}
	// A version that YAML reads as a number stays empty here, since Helm may spell it another way.
	described := kube.Object{Fields: valuesIn(chart.files["Chart.yaml"])}
	chart.metadata = chartMetadata{described.Text("name"), described.Text("version"), described.Text("appVersion")}
	return chart, nil
}

// revision is the chart and the values that a HelmChart asks for.
type revision struct {
	// chart is nil if the resource carries none that can be read.
	chart *packedChart
	// values is nil if they are unknown, because they have a source other than valuesContent and supplied secrets.
	values kube.Fields
}

// revisionOf returns what c asks for, without supplied values. config is its HelmChartConfig, or nil.
func revisionOf(c helmChart, config *helmChart) revision {
	var wanted revision
	if chart, err := unpack(c.Spec.ChartContent); err == nil {
		wanted.chart = chart
	}
	if !c.hasOtherValues() && (config == nil || !config.hasOtherValues() && config.Spec.ValuesContent == "" && len(config.Spec.ValuesSecrets) == 0) {
		wanted.values = valuesIn([]byte(c.Spec.ValuesContent))
	}
	return wanted
}

// valuesIn parses YAML into the form that values have in a record, with every number a float. On an error it is nil.
func valuesIn(text []byte) kube.Fields {
	documents, err := kube.Documents("values", text)
	if err != nil || len(documents) > 1 {
		return nil
	}
	values := kube.Fields{}
	for _, document := range documents {
		encoded, err := json.Marshal(document.Value)
		if err != nil || json.Unmarshal(encoded, &values) != nil {
			return nil
		}
	}
	return values
}

// matchesRecord reports whether the record could have come from this chart and these values.
func (w revision) matchesRecord(r *record) bool { return w.sameChart(r) && w.sameValues(r) }

func (w revision) sameValues(r *record) bool {
	return w.values == nil || len(w.values)+len(r.Config) == 0 || reflect.DeepEqual(w.values, r.Config)
}

// sameChart also compares the files, because a chart from a local directory may change without a new version.
func (w revision) sameChart(r *record) bool {
	if w.chart == nil {
		return true
	}
	templates := 0
	for name := range w.chart.files {
		if strings.HasPrefix(name, "templates/") {
			templates++
		}
	}
	if len(r.Chart.Templates) != templates {
		return false
	}
	wanted, recorded, lock := w.chart.metadata, r.Chart.Metadata, kube.Object{Fields: valuesIn(w.chart.files["Chart.lock"])}
	for _, pair := range [][2]string{{wanted.Name, recorded.Name}, {wanted.Version, recorded.Version}, {wanted.AppVersion, recorded.AppVersion}, {lock.Text("digest"), r.Chart.Lock.Digest}} {
		// Helm trims the text of Chart.yaml.
		if pair[0] != "" && pair[1] != "" && strings.TrimSpace(pair[0]) != pair[1] {
			return false
		}
	}
	for _, files := range [][]chartFile{r.Chart.Templates, r.Chart.Files} {
		for _, file := range files {
			if !bytes.Equal(file.Data, w.chart.files[file.Name]) && !strings.HasPrefix(file.Name, "charts/") {
				return false
			}
		}
	}
	// Values that are imported from a subchart may replace the chart's own in the record.
	imports := bytes.Contains(w.chart.files["Chart.yaml"], []byte("import-values")) || w.chart.files["requirements.yaml"] != nil
	return imports || !contradicts(valuesIn(w.chart.files["values.yaml"]), r.Chart.Values)
}

// contradicts reports whether two sets of default values give one key different scalars or lists. A key that only one
// has proves nothing, because Helm adds the defaults of subcharts to a record, and copies globals into them.
func contradicts(a, b kube.Fields) bool {
	for key, value := range a {
		switch value := value.(type) {
		case kube.Fields:
			other, _ := b[key].(kube.Fields)
			if key != "global" && contradicts(value, other) {
				return true
			}
		case string, bool, float64, []any:
			if reflect.TypeOf(value) == reflect.TypeOf(b[key]) && !reflect.DeepEqual(value, b[key]) {
				return true
			}
		}
	}
	return false
}
