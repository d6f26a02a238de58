package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/addon/chart/meter"
)

func meteredChart(t *testing.T, text string) *Chart {
	return loaded(t, sample("app", "1.0.0", "", texts{
		"templates/t.yaml": text,
		"values.yaml":      "count: 1000000000000\nloop: '{{ tpl .Values.loop . }}'\nmap: {a: 1, b: [x, null]}\nnothing: null\ngreeting: '{{ .Release.Name }}'\n",
	}))
}

func TestAChartThatRendersWithoutEndIsRefused(t *testing.T) {
	t.Parallel()
	const cyclic = `{{ $d := dict }}{{ $_ := set $d "d" $d }}`
	for text, reason := range map[string]string{
		`{{ range until (int .Values.count) }}{{ end }}`:                                                                            "larger than the limit",
		`{{ untilStep 0 9223372036854775807 4611686018427387904 }}`:                                                                 "larger than the limit",
		`{{ seq 1000000000 }}`:                                                                                                      "larger than the limit",
		`{{ repeat 1000000000000 "x" }}`:                                                                                            "larger than the limit",
		`{{ nindent 1000000000 "x" }}`:                                                                                              "larger than the limit",
		`{{ randAlpha 1000000000 }}`:                                                                                                "larger than the limit",
		`{{ $s := repeat 100000 "x" }}{{ replace "x" $s $s }}`:                                                                      "larger than the limit",
		`{{ $s := repeat 100000 "x" }}{{ regexReplaceAll "." $s $s }}`:                                                              "larger than the limit",
		`{{ printf "%999999v" (until 100000) }}`:                                                                                    "larger than the limit",
		`{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}`:                                                              "larger than the limit",
		`{{ $l := list 1 }}{{ range 99 }}{{ $l = concat $l $l }}{{ end }}`:                                                          "larger than the limit",
		`{{ $l := list }}{{ range 1000000000 }}{{ $l = append $l . }}{{ end }}`:                                                     "in all",
		`{{ $l := list 1 }}{{ range 99 }}{{ $l = list $l $l }}{{ end }}{{ $l | toJson }}`:                                           "200000 items",
		`{{ range 1000000000000 }}{{ end }}`:                                                                                        "million steps",
		`{{ $l := until 9999 }}{{ range $l }}{{ range $l }}{{ range $l }}{{ end }}{{ end }}{{ end }}`:                               "million steps",
		`{{ tpl "{{ range 1000000000000 }}{{ end }}" . }}`:                                                                          "million steps",
		`{{ $d := splitn "" 5000 (repeat 5000 "x") }}{{ range 1000 }}{{ range $d }}{{ break }}{{ end }}{{ end }}`:                   "million steps",
		`{{ range 50000 }}{{ $_ := dateInZone "2006" now "UTC" }}{{ end }}`:                                                         "million steps",
		`{{ uniq (until 100000) }}`:                                                                                                 "million steps",
		`{{ range 1000000000 }}` + strings.Repeat("x", 1000) + `{{ end }}`:                                                          "writes more",
		`{{ $s := repeat 100000 "x" }}{{ range 1000000000 }}{{ $s }}{{ end }}`:                                                      "writes more",
		`{{ define "f" }}{{ if . }}{{ include "f" (sub . 1) }}{{ include "f" (sub . 1) }}{{ end }}{{ end }}{{ include "f" 99 }}`:    `in "f", takes more`,
		`{{ define "f" }}{{ if . }}{{ template "f" (sub . 1) }}{{ template "f" (sub . 1) }}{{ end }}{{ end }}{{ template "f" 99 }}`: `in "f", takes more`,
		`{{ define "f" }}{{ include "f" . }}{{ end }}{{ include "f" . }}`:                                                           `in "f", calls itself`,
		`{{ define "f" }}{{ range 2 }}{{ template "f" }}{{ end }}{{ end }}{{ template "f" }}`:                                       `in "f", calls itself`,
		`{{ tpl .Values.loop . }}`:                                                                                                  "calls of tpl",
		cyclic + `{{ toYaml $d }}`:                                                                                                  "holds itself",
		cyclic + `{{ $d | toYamlPretty }}`:                                                                                          "holds itself",
		cyclic + `{{ $d }}`:                                                                                                         "holds itself",
		cyclic + `{{ quote $d }}`:                                                                                                   "holds itself",
		cyclic + `{{ deepCopy $d }}`:                                                                                                "holds itself",
		cyclic + `{{ merge (dict) $d $d }}`:                                                                                         "holds itself",
		cyclic + `{{ eq $d $d }}`:                                                                                                   "holds itself",
		`{{ range 1000000 }}{{ genPrivateKey "rsa" }}{{ end }}`:                                                                     "100 private keys",
		`{{ range 1000000 }}{{ htpasswd "user" (toString .) }}{{ end }}`:                                                            "1000 certificates",
	} {
		t.Run(fmt.Sprintf("%.70s", text), func(t *testing.T) {
			t.Parallel()
			_, err := withMostUsed(t, text)
			if !errors.Is(err, ErrEndless) || len(err.Error()) > 400 {
				t.Fatalf("got %.500v", err)
			}
			contains(t, err.Error(), "app/templates/t.yaml", reason)
		})
	}
}

// withMostUsed renders a template as if earlier ones had used most of the slow budgets, which keeps a test quick.
func withMostUsed(t *testing.T, text string) (string, error) {
	loaded, scope, err := prepared(t, meteredChart(t, text))
	check(t, err)
	m := meter.New(t.Context())
	m.Steps, m.Keys = 44_000_000, 100
	out, err := release(nil).executeWith(m, loaded, scope, nil)
	return out["app/templates/t.yaml"], err
}

func TestAChartWithManyKeysGetsEachOfThem(t *testing.T) {
	t.Parallel()
	out, err := withMostUsed(t, `{{ range 3 }}{{ htpasswd (print "user" .) "secret" }} {{ end }}`)
	check(t, err)
	contains(t, out, "user0:", "user1:", "user2:")
}

func prepared(t testing.TB, c *Chart) (*helm.Chart, common.Values, error) {
	loaded := must(c.files.load())
	check(t, chartutil.ProcessDependencies(loaded, common.Values{}))
	scope, err := release(nil).scope(loaded, common.Values{})
	return loaded, scope, err
}

// rendersAsHelm compares a render with one by Helm's engine alone.
func rendersAsHelm(t *testing.T, c *Chart) meter.Usage {
	t.Helper()
	funcs, r := repeatableFuncs(), release(nil)
	loaded, scope, err := prepared(t, c)
	if err != nil {
		t.Skip(err)
	}
	plain := engine.Engine{CustomTemplateFuncs: template.FuncMap{"lookup": r.lookup}}
	maps.Copy(plain.CustomTemplateFuncs, funcs)
	want, wantErr := plain.RenderWithContext(t.Context(), loaded, scope)

	m := meter.New(t.Context())
	loaded, scope, _ = prepared(t, c)
	got, err := r.executeWith(m, loaded, scope, funcs)
	if (err == nil) != (wantErr == nil) || err != nil && errors.Unwrap(err).Error() != wantErr.Error() {
		t.Fatalf("got %v, want %v", err, wantErr)
	}
	for name, text := range want {
		if got[name] != text {
			t.Errorf("%s is %.300q, want %.300q", name, got[name], text)
		}
	}
	return m.Usage
}

func TestOutputAndErrorsAreHelms(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"a: { {{- .Release.Name -}} }  \n {{- /* c */ -}} \n{{`{{`}} {{ \"}}\" }} {{/* c */}}{ {{- /* c */}}{x",
		`{{ -3 }} {{ 1e3 }} {{ 0x1F }} {{ 'a' }} {{ 1.0 }} {{ true }} {{ .Values.none }} {{ .Values.nothing }} {{ .Values.map }} {{ .Capabilities.KubeVersion }}`,
		`{{ $i := 0 }}{{ $v := 0 }}{{ range $i, $v = .Values.map.b }}{{ if eq $i 0 }}{{ continue }}{{ else if $v }}a{{ else }}{{ break }}{{ end }}{{ else }}b{{ end }}{{ $i }}`,
		`{{ with .Values.none }}a{{ else with $m := .Values.map }}{{ $m.a }}{{ (index $.Values "map").a }}{{ end }}{{ block "b" .Values.map }}{{ .a }}{{ end }}`,
		`{{ toYaml .Values.none }} {{ toYaml nil }} {{ .Values.map | toJson | fromJson | toYaml }} {{ toJson 1.5 }} {{ eq .Values.nothing nil }} {{ 1 | eq 2 1 }} {{ ne "a" "b" }}`,
		`{{ tpl .Values.greeting . }} {{ . | tpl "{{ define \"x\" }}y{{ end }}{{ include \"x\" . }}" }} {{ tpl "" . }} {{ tpl "{{/* c */}} " . }} {{ tpl "<no value>" . }}`,
		`{{ define "e" }} {{ end }}{{ define "e" }}full{{ end }}{{ template "e" }}{{ .Files.Get "none" }}{{ .Capabilities.APIVersions.Has "v1" }}`,
		`{{ $_ := set $ "self" $ }}{{ (merge (dict "a" 1) $ (dict "b" 2)).self.Release.Name }} {{ len (list $ $) }} {{ mergeOverwrite .Values.none (dict "a" 1) (dict "a" 2) }}`,
		`{{ mustMergeOverwrite (dict "a" (dict "b" 1)) (dict "a" (dict "c" 2)) .Values.map }} {{ printf "%05d %[1]v %-4s|" 1 "a" }} {{ getHostByName "localhost" }}`,
		`{{ define "f" }}{{ if . }}{{ include "f" (sub . 1) }}{{ end }}.{{ end }}{{ include "f" 999 }}`,
		`{{ range until 10000 }}{{ printf "key%d: %s" . (quote .) | nindent 2 }}{{ end }}`,
		"{{ range 3 }}\n  {{ $.Values.none.deeper }}{{ end }}",
		`{{ if .Values.map.a }}{{ $_ := set .Values.map "a" 0 }}  {{ fail "first" }}{{ end }}`,
		`{{ define "f" }}{{ required "give it" .Values.none }}{{ end }} {{ include "f" . | toYaml }}`,
		`{{ tpl "{{ .Values.none.deeper }}" . }}`, `{{ tpl .Values.none . }}`, `{{ tpl "{{ if }}" . }}`, `{{ fromYaml .Values.map }}`,
		`{{ $_ := set $ "root" $ }}{{ ne $.root nil }} {{ eq nil $.root }} {{ eq $.none nil }}`,
		"a\r\n{{- if true -}}\r\n\t{{ `b\r\n}}` }}{{- /* c\r\n */ -}}\r\n{{- end }}\r\n{ {{- -1 -}} }{{ \"{\" }}{{/**/}}{",
		`{{ range $i := 5 }}{{ with $j := $i }}{{ if eq $j 1 }}{{ continue }}{{ end }}{{ range 2 }}{{ break }}{{ end }}{{ if gt $j 2 }}{{ break }}{{ end }}{{ end }}{{ $i }}{{ end }}`,
		`{{ if $a := 0 }}{{ else if $b := "" }}{{ else if $a = 2 }}{{ $a }}{{ $b }}{{ end }}{{ with 0 }}{{ else with "" }}{{ else }}{{ .Release.Name }}{{ end }}`,
		`{{ ($x := list 1 2) | len }}{{ $x }}{{ $x = (and 0 (fail "no")) }}{{ $x }}{{ (or .Values.none .Values.map).b | first }}{{ (semver "1.2.3").Minor }}{{ now.IsZero }}`,
		`{{ define "é \"q\"\n" }}{{ $ }}{{ end }}{{ template "é \"q\"\n" 1 | add 1 }}{{ define "" }}e{{ end }}{{ template "" }}{{ block "b" 1 }} {{ end }}|`,
		`{{ "v1" | .Capabilities.APIVersions.Has }} {{ .Capabilities.KubeVersion | toYaml }} {{ toJson .Capabilities.KubeVersion }} {{ (.Files.Glob "*").AsConfig }}`,
		`{{ tpl "{{ tpl \"{{- range 2 }}{{ . }}{{ end -}} \" . }} { " . | tpl "{{ . }}" }}`, `{{ .Values.none | toYaml }}{{ .Values.nothing | toJson }}{{ .Values.none | eq nil }}`,
		`{{ define "a" }}outer{{ end }}{{ tpl "{{ define \"a\" }}inner{{ end }}" . }}|{{ tpl "{{ define \"a\" }} {{ end }}{{ template \"a\" }}" . }}|{{ include "a" . }}`,
		`{{ 1_000 }} {{ 0o17 }} {{ 1i }} {{ '\'' }} {{ +1.50 }} {{ eq 1.0 1.0 }} {{ toYaml 1.0 }} {{ toYaml 'a' }} {{ eq (len .Values.map) 2 }} {{ toJson (list) }} {{ toYaml dict }}`,
		`{{ range .Values.none }}a{{ else }}b{{ end }}{{ range .Values.nothing }}a{{ end }}{{ range $k, $v := .Values.map }}{{ $k }}{{ end }}{{ range $k, $_ := .Files }}{{ $k }}{{ end }}`,
		`{{ range "text" }}{{ end }}`, `{{ range .Capabilities.APIVersions }}{{ . }}{{ end }}{{ range .Chart.Keywords }}{{ end }}`,
		`{{ repeat -1 "x" }}`, `{{ indent "x" 1 }}`, `{{ env "HOME" }}`, "\n{{ end }}", `{{ keys .Values.none }}`,
	} {
		t.Run(fmt.Sprintf("%.70s", text), func(t *testing.T) {
			t.Parallel()
			rendersAsHelm(t, meteredChart(t, text))
		})
	}
}

// BUNDLER_TEST_CHARTS names a directory of packaged charts.
func TestPublicChartsRenderAsHelmDoesFarBelowTheLimits(t *testing.T) {
	t.Parallel()
	dir := os.Getenv("BUNDLER_TEST_CHARTS")
	if dir == "" {
		t.Skip("BUNDLER_TEST_CHARTS is not set")
	}
	for _, name := range must(filepath.Glob(filepath.Join(dir, "*.tgz"))) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Logf("%+v", rendersAsHelm(t, must(Load(must(os.ReadFile(name))))))
		})
	}
}

func BenchmarkMeter(b *testing.B) {
	names := must(filepath.Glob(filepath.Join(os.Getenv("BUNDLER_TEST_CHARTS"), "kube-prometheus-stack-*.tgz")))
	if len(names) == 0 {
		b.Skip("BUNDLER_TEST_CHARTS has no kube-prometheus-stack")
	}
	loaded, scope, err := prepared(b, must(Load(must(os.ReadFile(names[0])))))
	check(b, err)
	b.Run("Helm alone", func(b *testing.B) {
		for b.Loop() {
			must(engine.Engine{}.RenderWithContext(b.Context(), loaded, withOwnValues(scope)))
		}
	})
	b.Run("metered", func(b *testing.B) {
		for b.Loop() {
			must(release(nil).executeWith(meter.New(b.Context()), loaded, scope, nil))
		}
	})
}

func TestCancellingStopsARender(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	loaded, scope, err := prepared(t, meteredChart(t, `{{ interrupt }}{{ range 1000000000000 }}{{ end }}`))
	check(t, err)
	m := meter.New(ctx)
	_, err = release(nil).executeWith(m, loaded, scope, template.FuncMap{"interrupt": func() string {
		cancel()
		return ""
	}})
	if !errors.Is(err, context.Canceled) || m.Steps > 1000 {
		t.Errorf("got %v after %d steps", err, m.Steps)
	}
}

func TestASchemaThatChecksWithoutEndIsRefused(t *testing.T) {
	t.Parallel()
	schema := `{"$ref": "#/$defs/0", "$defs": {`
	for i := range 60 {
		schema += fmt.Sprintf(`"%d": {"allOf": [{"$ref": "#/$defs/%[2]d"}, {"$ref": "#/$defs/%[2]d"}]}, `, i, i+1)
	}
	_, err := loaded(t, sample("app", "1.0.0", "", texts{"values.schema.json": schema + `"60": {}}}`})).Render(release(nil))
	refused(t, err, failure.Input, "chart app 1.0.0", "values.schema.json", "1000000 checks")
}
