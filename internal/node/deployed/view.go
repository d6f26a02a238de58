package deployed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/node/host"
)

const systemNamespace = "kube-system"

// meta is the metadata of any object.
type meta struct {
	Name, Namespace, UID, ResourceVersion string
	Generation                            int64
	Labels, Annotations                   map[string]string
	DeletionTimestamp                     *time.Time
	OwnerReferences                       []struct{ Kind, Name, UID string }
}

func (m meta) String() string { return m.Namespace + "/" + m.Name }

func (m meta) ownedBy(owner meta) bool {
	return len(m.OwnerReferences) > 0 && m.OwnerReferences[0].UID == owner.UID
}

type condition struct{ Type, Status, Reason, Message string }

type conditions []condition

func (c conditions) find(kind, status string) *condition {
	return first(c, func(c condition) bool { return c.Type == kind && c.Status == status })
}

func (c conditions) holds(kind string) bool { return c.find(kind, "True") != nil }

// View is one look at the cluster. It asks for each list once, and keeps the first
// failure to do so, after which nothing that was concluded from the look may be used.
type View struct {
	kubectl host.Kubectl
	// lists holds a slice of the caller's type for each path, and unserved the paths that the server lacks.
	lists    map[string]any
	unserved map[string]bool
	err      error
}

// Look begins a look at the cluster of a server.
func Look(h *host.Host) *View {
	return &View{kubectl: h.Kubectl(host.AsAdmin), lists: map[string]any{}, unserved: map[string]bool{}}
}

// Err returns why the cluster could not be read.
func (v *View) Err() error { return v.err }

// list returns the objects at a path of the API. There are none until RKE2 has made the path's CRD.
func list[T any](ctx context.Context, v *View, path string) []T {
	items, asked := v.lists[path].([]T)
	if asked || v.err != nil {
		return items
	}
	var reply struct{ Items []T }
	switch err := v.kubectl.Get(ctx, &reply, "--raw", path); {
	case errors.Is(err, fs.ErrNotExist):
		v.unserved[path] = true
	case err != nil:
		v.err = fmt.Errorf("cannot read the add-ons from the cluster: %w", err)
	}
	v.lists[path] = reply.Items
	return reply.Items
}

// patch merges a change into an object, which is named as kubectl takes it.
func (v *View) patch(ctx context.Context, object, namespace string, change kube.Fields) error {
	body, err := json.Marshal(change)
	if err == nil {
		_, err = v.kubectl.Run(ctx, bytes.NewReader(body), "patch", object, "--namespace", namespace, "--type", "merge", "--patch-file", "/dev/stdin")
	}
	return err
}

// runIfExists runs kubectl, and ignores the error for an object that does not exist.
func (v *View) runIfExists(ctx context.Context, args ...string) error {
	if _, err := v.kubectl.Run(ctx, nil, args...); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// first returns the first item that matches, or nil.
func first[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

// Fault is an object that is not as it should be.
type Fault struct {
	Object, Cause string
	// Workload says that the object has been delivered, and that its pods are at fault.
	Workload bool
}

// faults returns a list of the one fault, or none if it is zero.
func faults(f Fault) []Fault {
	if f == (Fault{}) {
		return nil
	}
	return []Fault{f}
}
