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
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/scrub"
)

const systemNamespace = "kube-system"

type meta struct {
	Name, Namespace, UID, ResourceVersion string
	Generation                            int64
	Labels, Annotations                   map[string]string
	CreationTimestamp                     time.Time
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

// View is a snapshot of the cluster, which requests each list at most once. It remembers the first failed request, and
// if Err returns one, nothing that was concluded from the View may be used.
type View struct {
	kubectl host.Kubectl
	disk    *rootdir.Chroot
	// secrets is nil until known is first called.
	secrets *scrub.Known
	// lists caches the decoded items by API path. unserved marks the paths for which the server returned 404.
	lists    map[string]any
	unserved map[string]bool
	err      error
}

// Look returns an empty View, which reads the cluster with a server's admin login.
func Look(h *host.Host) *View {
	return &View{kubectl: h.Kubectl(host.AsAdmin), disk: h.Chroot(), lists: map[string]any{}, unserved: map[string]bool{}}
}

// Err returns why the cluster could not be read.
func (v *View) Err() error { return v.err }

// list returns the objects at an API path. The list is empty until RKE2 has created the path's CRD.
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

// patch applies a merge patch to an object, which is named as for kubectl.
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

func first[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

// Fault is a problem with one object.
type Fault struct {
	Object, Cause string
	// Workload is set if the add-on has been applied, and the problem is with its pods.
	Workload bool
}

// faults returns f as a list, which is empty if f is the zero Fault.
func faults(f Fault) []Fault {
	if f == (Fault{}) {
		return nil
	}
	return []Fault{f}
}
