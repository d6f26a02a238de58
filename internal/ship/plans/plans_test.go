package plans

import (
	"flag"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
	"github.com/bundler/bundler/pkg/store"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func example() Rollout {
	return Rollout{
		Namespace: "system-upgrade", ServiceAccount: "system-upgrade", RKE2: "v1.34.3+rke2r1", Attempt: 1, Patience: rolloutspec.DefaultPatience,
		Image:   imageref.Reference{Registry: "registry.example.com", Repository: "edge-rollout", Digest: store.BlobOf(nil).Digest},
		Trusted: []string{"-----BEGIN PUBLIC KEY-----\nfirst\n-----END PUBLIC KEY-----\n", "-----BEGIN PUBLIC KEY-----\nsecond\n-----END PUBLIC KEY-----\n"},
	}
}

func TestThePlansMatchTheGoldenFile(t *testing.T) {
	const golden = "testdata/plans.yaml"
	got := ocitest.Must(example().YAML())
	if *update {
		if err := os.WriteFile(golden, got, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if string(got) != string(ocitest.Must(os.ReadFile(golden))) {
		t.Errorf("the Plans differ from %s; -update rewrites it:\n%s", golden, got)
	}
}

func TestNamesThatLookLikeOtherValuesStayText(t *testing.T) {
	for _, name := range []string{"true", "no", "null", "007", "1e3", "0x1f", "1.5", "2026-01-01"} {
		r := example()
		r.Namespace, r.ServiceAccount = name, name
		for _, plan := range ocitest.Must(kube.Parse("plans.yaml", ocitest.Must(r.YAML()))) {
			if plan.Namespace() != name || plan.Text("spec", "serviceAccountName") != name {
				t.Errorf("%s is read back as %v", name, plan.Fields)
			}
		}
	}
}

func TestWhateverChangesAJobChangesTheVersion(t *testing.T) {
	seen := map[string]string{}
	for name, change := range map[string]func(*Rollout){
		"nothing":        func(*Rollout) {},
		"the image":      func(r *Rollout) { r.Image.Digest = store.BlobOf([]byte("other")).Digest },
		"the registry":   func(r *Rollout) { r.Image.Registry = "other.example.com" },
		"the keys":       func(r *Rollout) { r.Trusted = r.Trusted[1:] },
		"the attempt":    func(r *Rollout) { r.Attempt++ },
		"the patience":   func(r *Rollout) { r.Patience *= 2 },
		"a forced drain": func(r *Rollout) { r.ForceDrain = true },
	} {
		r := example()
		change(&r)
		version := r.Version()
		if other, taken := seen[version]; taken {
			t.Errorf("%s and %s both give %s", name, other, version)
		}
		if seen[version] = name; len(validation.IsValidLabelValue(version)) > 0 {
			t.Errorf("%s cannot be a label's value", version)
		}
	}
}
