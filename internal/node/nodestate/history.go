package nodestate

import (
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

const maxHistory = 1000

// OlderRemedy ends each refusal to go back to something older.
const OlderRemedy = "to go back, use rollback, or pass --allow-older"

// History lists bundles or roots in the order in which the node first ran each.
type History []store.Digest

// With appends id unless it is listed already, and drops the oldest entries beyond a limit.
func (h History) With(id store.Digest) History {
	if !slices.Contains(h, id) {
		h = append(h, id)
	}
	return h[max(0, len(h)-maxHistory):]
}

// Release is what decides the age of a bundle or a root.
type Release struct {
	ID        store.Digest
	RKE2      rke2.Version
	OSVersion int64
}

// CheckAge refuses to go from one release to an older one. Builds carry no timestamp, so between equal versions the
// history decides. kind is "bundle" or "update".
func (h History) CheckAge(kind string, from, to Release) error {
	seen := slices.Index(h, to.ID)
	switch order := to.RKE2.Compare(from.RKE2); {
	case order < 0:
		return failure.Input.Errorf("the %s has RKE2 %s, which is older than this node's %s; %s", kind, to.RKE2, from.RKE2, OlderRemedy)
	case to.OSVersion < from.OSVersion:
		return failure.Input.Errorf("the %s has os.version %d, which is older than this node's %d; %s", kind, to.OSVersion, from.OSVersion, OlderRemedy)
	case order == 0 && to.OSVersion == from.OSVersion && seen >= 0 && seen < slices.Index(h, from.ID):
		return failure.Input.Errorf("the %s is older than the active one: this node ran it before, and has already moved on from it; %s", kind, OlderRemedy)
	}
	return nil
}
