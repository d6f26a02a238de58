package image

import (
	"context"
	"sync"

	"github.com/bundler/bundler/internal/spec/imageref"
)

// Answers remembers what registries have said about each reference, so that one run never asks twice. The zero value
// is ready to use, and safe for concurrent use.
type Answers struct{ byRef sync.Map }

type answer struct {
	ref imageref.Reference // with the digest that it stands for
	err error
}

// recall returns ref with its digest, or the error for it, if it has been asked for. a may be nil.
func (a *Answers) recall(ref imageref.Reference) (imageref.Reference, error) {
	if a == nil {
		return ref, nil
	}
	if known, ok := a.byRef.Load(ref); ok {
		return known.(answer).ref, known.(answer).err
	}
	return ref, nil
}

func (a *Answers) remember(ctx context.Context, ref imageref.Reference, given answer) {
	if a != nil && ctx.Err() == nil {
		a.byRef.Store(ref, given)
	}
}
