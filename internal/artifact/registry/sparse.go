package registry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
)

// refusals are the answers that a registry may give to an index whose children it lacks. The specification names none.
var refusals = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusPreconditionFailed, http.StatusUnprocessableEntity}

// store puts m, whose children have been stored as far as we have them, and
// returns it, or else the reduced index that the registry took in its place.
func (p *imagePush) store(ctx context.Context, to *destination, m oci.Content) (oci.Content, error) {
	if !m.IsIndex() {
		return m, to.ensure(ctx, m)
	}
	var index oci.Index
	if err := json.Unmarshal(m.Data, &index); err != nil {
		return m, failure.Verification.Errorf("the index %s is malformed: %w", m.Digest, err)
	}
	if !slices.ContainsFunc(index.Manifests, func(d oci.Descriptor) bool { return to.stored[d.Digest].Digest != d.Digest }) {
		return m, to.ensure(ctx, m)
	}
	if taken, err := p.offer(ctx, to, m); taken || err != nil {
		return m, err
	}
	reduced, err := to.reduce(ctx, m, index.Manifests)
	if err != nil {
		return m, err
	}
	return reduced, to.ensure(ctx, reduced)
}

// offer reports whether the registry has or takes an index that lacks a child. One refusal stands for all.
func (p *imagePush) offer(ctx context.Context, to *destination, m oci.Content) (bool, error) {
	if present, err := to.has(ctx, "manifests", m.Descriptor); present || err != nil {
		to.pushed.Skipped += m.Size
		return present, err
	}
	p.probing.Lock()
	defer p.probing.Unlock()
	if p.strict {
		return false, nil
	}
	err := to.put(ctx, m)
	if slices.Contains(refusals, statusOf(err)) {
		p.strict = true
		return false, nil
	}
	return err == nil, err
}

// reduce returns m with only the entries that the repository holds, from this
// push or an earlier one. Fields that we do not know are kept.
func (to *destination) reduce(ctx context.Context, m oci.Content, children []oci.Descriptor) (oci.Content, error) {
	type fields = map[string]json.RawMessage
	var index fields
	var entries, kept []fields
	if err := errors.Join(json.Unmarshal(m.Data, &index), json.Unmarshal(index["manifests"], &entries)); err != nil || len(entries) != len(children) {
		return m, failure.Verification.Errorf("the index %s is malformed: it does not have one list of manifests", m.Digest)
	}
	changed := false
	for i, child := range children {
		stored, held := to.stored[child.Digest]
		if !held {
			if err := child.Check(); err != nil {
				return m, err
			}
			present, err := to.has(ctx, "manifests", child)
			if err != nil {
				return m, err
			}
			if !present {
				changed = true
				continue
			}
		} else if stored.Digest != child.Digest {
			entries[i]["digest"], entries[i]["size"] = fmt.Appendf(nil, "%q", stored.Digest), strconv.AppendInt(nil, stored.Size, 10)
			changed = true
		}
		kept = append(kept, entries[i])
	}
	if !changed {
		return m, nil
	}
	list, err := json.Marshal(kept)
	if err != nil {
		return m, err
	}
	index["manifests"] = list
	data, err := json.Marshal(index)
	return oci.NewContent(m.MediaType, data), err
}
