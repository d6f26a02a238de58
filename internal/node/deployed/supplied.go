package deployed

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/scrub"
	"github.com/bundler/bundler/internal/node/secrets"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// secretRef is one item of valuesSecrets.
type secretRef struct {
	Name string
	Keys []string
}

// suppliedKeys returns the keys of the Secret that holds a chart's supplied values, if refs names that alone.
func suppliedKeys(chart string, refs []secretRef) []string {
	if len(refs) != 1 || refs[0].Name != secretspec.ValuesSecret(chart) {
		return nil
	}
	return refs[0].Keys
}

// refsOf reads valuesSecrets from a HelmChart in a file. The API server would refuse one that cannot be read.
func refsOf(resource kube.Object) (refs []secretRef) {
	encoded, _ := json.Marshal(resource.Get("spec", "valuesSecrets"))
	_ = json.Unmarshal(encoded, &refs)
	return refs
}

type liveSecret struct {
	Metadata meta
	Type     string
	Data     map[string][]byte
}

func (v *View) secret(ctx context.Context, namespace, name string) *liveSecret {
	path := "/api/v1/namespaces/" + namespace + "/secrets?fieldSelector=" + url.QueryEscape("metadata.name="+name)
	return first(list[liveSecret](ctx, v, path), func(s liveSecret) bool { return s.Metadata.Name == name })
}

// addSupplied merges into the wanted values those that the cluster has from a supplied secret, as Helm would.
func (r *release) addSupplied(ctx context.Context) {
	keys := suppliedKeys(r.chart.Metadata.Name, r.chart.Spec.ValuesSecrets)
	if keys == nil {
		return
	}
	// An error in an older record may quote a secret that has since been replaced.
	public := valuesIn([]byte(r.chart.Spec.ValuesContent))
	for _, each := range r.history {
		if each.failed() {
			learnOthers(r.view.known(), each.Config, public)
		}
	}
	live := r.view.secret(ctx, r.chart.Metadata.Namespace, secretspec.ValuesSecret(r.chart.Metadata.Name))
	if live == nil {
		r.wanted.values = nil
		return
	}
	r.supplied = live.Metadata.ResourceVersion
	for _, key := range keys {
		// Another server may have delivered a secret that this one lacks.
		r.view.known().AddFile(live.Data[key])
		values := valuesIn(live.Data[key])
		if live.Data[key] == nil || values == nil || r.wanted.values == nil {
			r.wanted.values = nil
		} else {
			r.wanted.values = kube.MergeValues(r.wanted.values, values)
		}
	}
}

// learnOthers learns the text in a value that public does not have in the same place.
func learnOthers(known *scrub.Known, value, public any) {
	if reflect.DeepEqual(value, public) {
		return
	}
	switch value := value.(type) {
	case string:
		known.AddLines(value)
	case []any:
		for _, item := range value {
			learnOthers(known, item, nil)
		}
	case kube.Fields:
		others, _ := public.(kube.Fields)
		for key, inner := range value {
			learnOthers(known, inner, others[key])
		}
	}
}

// secretsFault finds a supplied Secret that the cluster does not have as this server's manifest does.
func (v *View) secretsFault(ctx context.Context, a Addon) Fault {
	for _, o := range a.Objects {
		live, problem := v.secret(ctx, o.Namespace(), o.Name()), ""
		entries, _ := o.Get("data").(kube.Fields)
		switch {
		case live == nil:
			problem = "it is not in the cluster"
		case live.Type != o.Text("type"):
			problem = "it has another type"
		default:
			differing := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(key string) bool {
				content, _ := o.Entry(key)
				held, has := live.Data[key]
				return has && string(held) == content
			})
			if len(differing) > 0 {
				problem = "its entry " + differing[0] + " is not what this server was supplied with"
			}
		}
		if problem == "" {
			continue
		}
		remedy := "RKE2 applies it within a minute; if this lasts, supply every server with the same secrets, or restart RKE2 here to undo a change by hand"
		if warning := v.lastWarning(ctx, a.Name); warning != "" {
			remedy += "; RKE2 last said: " + warning
		}
		return Fault{Object: fmt.Sprintf("Secret %s/%s", o.Namespace(), o.Name()), Cause: problem + "; " + remedy}
	}
	return Fault{}
}

// known returns the secrets to remove from other programs' messages.
func (v *View) known() *scrub.Known {
	if v.secrets != nil {
		return v.secrets
	}
	v.secrets = &scrub.Known{}
	stored, err := secrets.All(v.disk)
	if err != nil && v.err == nil {
		v.err = fmt.Errorf("cannot keep this node's secrets out of the result: %w", err)
	}
	for _, content := range stored {
		v.secrets.AddFile(content)
	}
	return v.secrets
}

// oneLine shortens another program's message to one line, and scrubs it, since it may quote a secret.
func (v *View) oneLine(message string) string {
	const limit = 500
	runes := []rune(strings.Join(strings.Fields(v.known().Text(message)), " "))
	if len(runes) > limit {
		return string(runes[:limit]) + "..."
	}
	return string(runes)
}
