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

// refusals are the statuses with which registries reject an index whose children they lack. The standard names none.
var refusals = []int{http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusPreconditionFailed, http.StatusUnprocessableEntity}

// store pushes m, after those of its children that we have. It returns m, or the reduced index pushed in its place.
func (p *ImagePush) store(ctx context.Context, to *destination, m oci.Content) (oci.Content, error) {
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

// offer tries to push an index that lacks a child, and reports success. After one refusal, it tries no other index.
func (p *ImagePush) offer(ctx context.Context, to *destination, m oci.Content) (bool, error) {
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

// reduce returns m with only the entries that the repository holds, from any push. It keeps unknown fields.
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
