package diff_test

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/ship/diff"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestSiteFilesDifferByPathAndShowNoSecret(t *testing.T) {
	t.Parallel()
	side := func(values, image, datastore string) diff.Side {
		return diff.OfSite("berlin.site", ocitest.Must(site.New(site.Site{
			Profile: "edge", Name: "berlin", Revision: 1, Config: rke2.Config{"datastore-endpoint": rke2.Scalar(datastore)},
			Addons: map[string]site.Addon{"app": {Values: json.RawMessage(values), Images: []site.Image{{Ref: image}}}},
		})))
	}
	r := ocitest.Must(diff.Compare(t.Context(),
		side(`{"n":1,"a":{"b":1},"same":[1],"env":[{"name":"DB_PASSWORD","value":"Xq7-9zK-one"}]}`, "r.example.com/app:1.1", "postgres://u:Xq7-9zK@db/k"),
		side(`{"n":"1","a.b":1,"same":[1],"gone":null,"text":"a\n\u001b[2J"}`, "r.example.com/app:1.0", "postgres://db/k"),
	))
	text := r.Text()
	for _, want := range []string{
		`changed +app: n +1 -> "1"`, `removed +app: a\.b +1`, `added +app: "a\.b" +1`, `added +app: gone +null`, `removed +app: env +\(hidden\)`,
		`DOWNGRADE +r.example.com/app +1.1 -> 1.0`, `changed +rke2.config.datastore-endpoint +\(hidden\)`,
	} {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("no %s in\n%s", want, text)
		}
	}
	if all := text + r.Markdown() + string(ocitest.Must(json.Marshal(r))); regexp.MustCompile("Xq7|\x1b|app: same").MatchString(all) {
		t.Errorf("too much is shown:\n%s", all)
	}
}
