package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/build/addon"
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
	if r.Locked && !slices.ContainsFunc(n, func(use addon.Use) bool { return !use.Optional }) {
		// The cluster runs without an optional image, so a lock does not go stale when the operators' table gains one.
		return !r.isPinned(n)
	}
	if n.guessed() && n.siteOnly() {
		return r.Locked && r.cachedAbsent(n)
	}
	return n.guessed() && slices.Contains(r.Previous.AbsentImages, n.ref())
}

// warnDropped warns of each need that has a registry's answer in dropped. One object's optional images share a warning.
func (r *resolver) warnDropped(needs []need, dropped []error) {
	again := fmt.Sprintf("run `%s --update %s`", r.LockCommand, PartImages)
	optional := map[string][]string{}
	for i, n := range needs {
		switch {
		case dropped[i] == nil:
		case n[0].Unused:
			r.warnf("%s (%s) is left out, since no site uses it and its registry lacks or refuses it", n.ref(), n[0])
		case n[0].Optional:
			optional[n[0].String()] = append(optional[n[0].String()], n.ref())
		case registry.IsRefusal(dropped[i]):
			r.warnf("%s (%s) may not be an image that the cluster needs, and is left out because its registry refuses it, "+
				"as many do a repository that does not exist; if it is a private image, log in and %s", n.ref(), n[0], again)
		default:
			r.warnf("%s (%s) may not be an image that the cluster needs, and is left out because its registry lacks it; "+
				"if it is one, copy it to your mirror and %s", n.ref(), n[0], again)
		}
	}
	for _, place := range slices.Sorted(maps.Keys(optional)) {
		r.warnf("the registry lacks or refuses these optional images (%s), so they are left out: %s; nothing in the profile "+
			"turns their parts on; to use one at the site, copy it to your mirror or log in, and %s",
			place, strings.Join(optional[place], ", "), again)
	}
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
	if n.guessed() || registry.IsRefusal(err) {
		return fmt.Errorf("%s (%s): %w\nif the image never runs, %s", n.ref(), n[0], err, n.howToDrop())
	}
	return fmt.Errorf("%s (%s): %w", n.ref(), n[0], err)
}
