package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// isAbsent reports whether err, from looking up the image, means that its registry has no such image for this client.
func (r *resolver) isAbsent(ctx context.Context, n need, err error) bool {
	if !registry.IsRefusal(err) {
		return errors.Is(err, registry.ErrNotFound)
	}
	ref, err := imageref.Parse(n.ref())
	return err == nil && r.Registries.Repository(ref, nil).Withheld(ctx)
}

// knownAbsent reports whether the lock says to leave a guess out. It has no say over an image that is certain.
func (r *resolver) knownAbsent(n need) bool {
	return n.guessed() && slices.Contains(r.Previous.AbsentImages, n.ref())
}

func (r *resolver) warnAbsent(n need, err error) {
	answer, cure := "has no such thing", "a mirror merely lacks it, mend that"
	if registry.IsRefusal(err) {
		answer, cure = "refuses it, as many do a repository that does not exist", "it is a private image, log in"
	}
	r.warnf("%s (%s) only looks like an image that the cluster needs: its registry %s, so it is left out; if %s and run `%s --update %s`",
		n.ref(), n[0], answer, cure, r.LockCommand, PartImages)
}

// explainAbsent returns the error for an image that the bundle cannot do without.
func explainAbsent(n need, err error) error {
	cure := "correct it, copy it to your mirror if you use one"
	if registry.IsRefusal(err) {
		cure = "either the repository does not exist, or it needs a login that allows it: correct the name, log in"
	}
	return fmt.Errorf("%s (%s): %w; %s, or %s if it never runs", n.ref(), n[0], err, cure, n.howToDrop())
}

// explainLookup returns the error for a request that did not tell whether the image exists.
func explainLookup(n need, err error) error {
	if registry.IsRefusal(err) {
		err = fmt.Errorf("%w\nthe repository may not exist, or the refusal may come from a missing or expired login, a proxy or a rate limit", err)
	}
	switch {
	case n.guessed():
		return fmt.Errorf("%s (%s): %w\nif this only looks like an image, add it to images.exclude", n.ref(), n[0], err)
	case registry.IsRefusal(err):
		return fmt.Errorf("%s (%s): %w\nif the image never runs, %s", n.ref(), n[0], err, n.howToDrop())
	}
	return fmt.Errorf("%s (%s): %w", n.ref(), n[0], err)
}
