package imagestore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/pkg/store"
)

// Workload is a workload with a pod on this node that still runs the old content of an image whose tag has moved.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Image     string `json:"image"`
}

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

type pod struct {
	Metadata struct {
		Name, Namespace string
		Labels          map[string]string
		OwnerReferences []struct{ Kind, Name string }
	}
	Spec struct {
		Containers, InitContainers []struct{ Name, Image string }
	}
	Status struct {
		ContainerStatuses, InitContainerStatuses []struct {
			Name, ImageID string
			State         struct{ Running *struct{} }
		}
	}
}

// Stale lists the workloads on this node that run old content of images. Kubernetes restarts nothing when a tag moves.
func Stale(ctx context.Context, h *host.Host, images map[string]Image) ([]Workload, error) {
	node, err := h.NodeName()
	if err != nil {
		return nil, err
	}
	var pods struct{ Items []pod }
	if err := h.Kubectl(host.AsNode).Get(ctx, &pods, "--raw", "/api/v1/pods?fieldSelector=spec.nodeName%3D"+node); err != nil {
		return nil, fmt.Errorf("cannot list this node's pods: %w", err)
	}
	var stale []Workload
	for _, p := range pods.Items {
		running := map[string]store.Digest{}
		for _, status := range slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses) {
			if status.State.Running != nil {
				// The ID is the config's digest, or a name that ends in the digest of the index or manifest.
				running[status.Name] = store.Digest(status.ImageID[strings.LastIndex(status.ImageID, "@")+1:])
			}
		}
		for _, container := range slices.Concat(p.Spec.Containers, p.Spec.InitContainers) {
			image, runs := images[NameOf(container.Image)], running[container.Name]
			if image.Digest != "" && image.ID != "" && runs != "" && runs != image.Digest && runs != image.ID {
				stale = append(stale, p.workload(image.Name))
			}
		}
	}
	slices.SortFunc(stale, func(a, b Workload) int {
		return cmp.Or(cmp.Compare(a.String(), b.String()), cmp.Compare(a.Image, b.Image))
	})
	return slices.Compact(stale), nil
}

// workload returns the object that a user would restart to replace the pod.
func (p pod) workload(image string) Workload {
	w := Workload{Namespace: p.Metadata.Namespace, Kind: "Pod", Name: p.Metadata.Name, Image: image}
	if owners := p.Metadata.OwnerReferences; len(owners) > 0 && owners[0].Kind != "Node" {
		w.Kind, w.Name = owners[0].Kind, owners[0].Name
	}
	// A Deployment names each of its ReplicaSets after itself and this hash.
	if name, ok := strings.CutSuffix(w.Name, "-"+p.Metadata.Labels["pod-template-hash"]); ok && w.Kind == "ReplicaSet" {
		w.Kind, w.Name = "Deployment", name
	}
	return w
}
