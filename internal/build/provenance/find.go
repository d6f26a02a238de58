package provenance

import (
	"context"
	"encoding/json"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Attached is a provenance that lies beside an artifact.
type Attached struct {
	Manifest store.Digest
	// Statement is the whole in-toto statement.
	Statement json.RawMessage
	// Key has made it about the artifact. It is nil if nothing was checked.
	Key *sign.PublicKey
}

// Find returns each provenance that bundler has attached to root. With keys, it returns only those that one of them made.
func Find(ctx context.Context, src oci.Source, root oci.Descriptor, keys []*sign.PublicKey) (found []Attached, _ error) {
	attestations, err := oci.FindAttestations(ctx, src, root)
	if err != nil {
		return nil, err
	}
	for _, stored := range attestations {
		if stored.PredicateType != oci.ProvenanceType || stored.Title != title {
			continue
		}
		data, err := stored.Read(ctx, src)
		if err != nil {
			return nil, err
		}
		_, key, err := stored.Verify(ctx, src, root.Digest, keys)
		if err != nil {
			return nil, err
		}
		if statement := sign.ClaimedStatement(data); statement != nil && (key != nil || len(keys) == 0) {
			found = append(found, Attached{stored.Manifest, statement, key})
		}
	}
	return found, nil
}
