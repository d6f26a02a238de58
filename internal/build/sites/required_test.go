package sites_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
)

func TestAnOldSiteFileMustHaveTheValuesThatANewChartRequires(t *testing.T) {
	t.Parallel()
	const check, schema = "app/templates/check.yaml", "app/values.schema.json"
	for name, c := range map[string]struct{ file, text string }{
		"required": {check, `{{ $_ := required "no zone" $.Values.dns.zone }}`},
		"piped":    {check, `{{ $_ := .Values.dns.zone | required "no zone" }}`},
		"fail":     {check, "{{- if not .Values.dns.zone }}\n{{- fail \"no zone\" }}{{ end }}"},
		"one message for two": {check, `{{ $_ := required "!" .Values.dns.zone }}{{ $_ := required "!" .Values.pullPolicy }}` +
			`{{ if .Values.off }}{{ required "off" .Values.other }}{{ end }}`},
		"a subchart": {"app/charts/dns/templates/check.yaml", `{{ $_ := required "no zone" .Values.zone }}`},
		"a schema":   {schema, `{"properties": {"dns": {"required": ["zone", "ttl"]}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, plainProfile+withSites)
			f.Write("app/charts/dns/Chart.yaml", "apiVersion: v2\nname: dns\nversion: 1.0.0")
			f.Write("app/charts/dns/values.yaml", "ttl: 1")
			f.values("berlin", "{dns: {ttl: 5}}")
			f.values("oslo", "{dns: {zone: oslo}}")
			old := f.build()
			f.chart("app", "2.0")
			f.Write(c.file, c.text)
			f.values("berlin", "{dns: {ttl: 5, zone: berlin}}")
			b := f.build()
			if got := b.config.Sites.Charts["app"].Missing; !slices.Equal(got, []string{"dns.zone"}) || !slices.Equal(b.changed(), []string{"berlin"}) {
				t.Errorf("the profile lacks %q, and %q have changed", got, b.changed())
			}
			expect.Error(t, old.sites["berlin"].Suits(b.config), failure.Input, "site berlin", "dns.zone", "add-on app")
			f.Must(old.sites["oslo"].Suits(b.config))
			f.Must(b.sites["berlin"].Suits(b.config))
		})
	}
}

func TestASiteMayAvoidARequiredValueByGivingAnother(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.Write("app/templates/check.yaml", "{{ if not .Values.dhcp }}"+needsAddress+"{{ end }}")
	f.values("berlin", "{dhcp: true}")
	old := f.build().sites["berlin"]
	f.chart("app", "2.0")
	f.Must(old.Suits(f.build().config))
}

func TestASiteFileOutlastsAnImageOfAChartWithRequiredValues(t *testing.T) {
	t.Parallel()
	f := newFleet(t, strings.Replace(plainProfile, "./app", "./app, values: {sidecar: {enabled: true}}", 1)+withSites)
	f.Write("app/templates/check.yaml", needsAddress)
	f.values("berlin", "{address: a}")
	old := f.build().sites["berlin"]
	f.SetProfile(strings.Replace(plainProfile, "./app", "./app, values: {image: {repository: reg.test/moved}}", 1) + withSites)
	f.Must(old.Suits(f.build().config))
}

func TestAnImageThatIsMadeOfARequiredValueIsTheSites(t *testing.T) {
	t.Parallel()
	f := newFleet(t, plainProfile+withSites)
	f.Write("app/templates/pod.yaml", strings.Replace(appPod, "default .Chart.AppVersion", `required "no tag" | trunc 2`, 1))
	f.values("berlin", "{image: {tag: '7'}}")
	b := f.build()
	if images := b.sites["berlin"].Addons["app"].Images; len(b.Lock.Images) != 1 || len(images) != 1 || !images[0].Named {
		t.Errorf("the lock has %v, and the site file %v", b.Lock.Images, images)
	}
}
