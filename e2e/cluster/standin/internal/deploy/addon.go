package deploy

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rancher/wrangler/v3/pkg/apply"
	"github.com/rancher/wrangler/v3/pkg/objectset"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"

	"github.com/bundler/bundler/e2e/cluster/standin/internal/process"
)

// kindsAnnotation lists the kinds that a file last held, among which to look for objects to prune.
const kindsAnnotation = "addon.k3s.cattle.io/gvks"

var addonAPI = schema.GroupVersion{Group: "k3s.cattle.io", Version: "v1"}

//go:embed addon-crd.yaml
var addonCRD []byte

// addons applies files, and records each in an Addon.
type addons struct {
	client  kubernetes.Interface
	records dynamic.ResourceInterface
	apply   apply.Apply
	events  record.EventRecorder
}

func connect(ctx context.Context, config *rest.Config) (*addons, error) {
	client, clientErr := kubernetes.NewForConfig(config)
	anyKind, dynamicErr := dynamic.NewForConfig(config)
	definition, parseErr := parse(addonCRD)
	if err := errors.Join(clientErr, dynamicErr, parseErr); err != nil {
		return nil, err
	}
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcore.EventSinkImpl{Interface: client.CoreV1().Events(meta.NamespaceSystem)})
	a := &addons{
		client:  client,
		records: anyKind.Resource(addonAPI.WithResource("addons")).Namespace(meta.NamespaceSystem),
		apply:   apply.New(client.Discovery(), apply.NewClientFactory(config)).WithDynamicLookup(),
		events:  broadcaster.NewRecorder(runtime.NewScheme(), core.EventSource{Component: "deploy"}),
	}
	return a, process.Retry(ctx, "the definition of Addons", func(context.Context) error {
		return a.apply.WithSetID("addon-crd").Apply(definition)
	})
}

// addonOf returns the Addon of a file, which is named by what comes before the first dot. It makes one if need be.
func (a *addons) addonOf(ctx context.Context, path string) (*unstructured.Unstructured, error) {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	addon, err := a.records.Get(ctx, name, meta.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return addon, err
	}
	addon = &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"source": path}}}
	addon.SetGroupVersionKind(addonAPI.WithKind("Addon"))
	addon.SetName(name)
	return a.records.Create(ctx, addon, meta.CreateOptions{})
}

// deploy applies a file. Without force, it leaves alone one whose checksum its Addon has already.
func (a *addons) deploy(ctx context.Context, path string, force bool) error {
	addon, err := a.addonOf(ctx, path)
	if err != nil {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	checksum := fmt.Sprintf("%x", sha256.Sum256(text))
	if recorded, _, _ := unstructured.NestedString(addon.Object, "spec", "checksum"); recorded == checksum && !force {
		return nil
	}
	objects, err := parse(text)
	if err != nil {
		a.events.Eventf(addon, core.EventTypeWarning, "ParseManifestFailed", "Parse manifest at %q failed: %v", path, err)
		return err
	}
	a.events.Eventf(addon, core.EventTypeNormal, "ApplyingManifest", "Applying manifest at %q", path)
	if err := a.converge(addon, objects, objects.GVKs()); err != nil {
		a.events.Eventf(addon, core.EventTypeWarning, "ApplyManifestFailed", "Applying manifest at %q failed: %v", path, err)
		return err
	}
	a.events.Eventf(addon, core.EventTypeNormal, "AppliedManifest", "Applied manifest at %q", path)
	addon.Object["spec"] = map[string]any{"source": path, "checksum": checksum}
	if err := unstructured.SetNestedField(addon.Object, formatKinds(objects.GVKs()), "metadata", "annotations", kindsAnnotation); err != nil {
		return err
	}
	_, err = a.records.Update(ctx, addon, meta.UpdateOptions{})
	return err
}

// remove deletes a file's objects, the file and its Addon.
func (a *addons) remove(ctx context.Context, path string) error {
	addon, err := a.addonOf(ctx, path)
	if err != nil {
		return err
	}
	var kinds []schema.GroupVersionKind
	text, _ := os.ReadFile(path)
	if objects, err := parse(text); err == nil {
		kinds = objects.GVKs()
	}
	if err := a.converge(addon, objectset.NewObjectSet(), kinds); err != nil {
		return err
	}
	return errors.Join(os.Remove(path), a.records.Delete(ctx, addon.GetName(), meta.DeleteOptions{}))
}

// converge makes objects all that the Addon owns, among kinds and the kinds that it had before.
func (a *addons) converge(addon *unstructured.Unstructured, objects *objectset.ObjectSet, kinds []schema.GroupVersionKind) error {
	var served []schema.GroupVersionKind
	for _, kind := range append(parseKinds(addon.GetAnnotations()[kindsAnnotation]), kinds...) {
		api, err := a.client.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if err == nil && slices.ContainsFunc(api.APIResources, func(r meta.APIResource) bool { return r.Kind == kind.Kind }) {
			served = append(served, kind)
		}
	}
	return a.apply.WithOwner(addon).WithGVK(served...).Apply(objects)
}
