// Package publisher checks the cosign signatures with which publishers sign their images, and pins those that pass.
package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/derived"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/store"
)

// maxReasons bounds how many rejected signatures an error describes for one rule.
const maxReasons = 3

// Check is the verification of one image.
type Check struct {
	// Ref names the image in messages, and Root is its index or manifest.
	Ref   string
	Root  oci.Descriptor
	Rules []profile.VerifyRule
	// Authority is needed if a rule is keyless.
	Authority *Authority
	Store     *store.Store
}

// candidate is one signature, with the manifest that it is pinned and carried in.
type candidate struct {
	oci.Claim
	data  []byte
	alone oci.Signature
}

func (c Check) candidate(claim oci.Claim, data []byte) (candidate, error) {
	alone, err := claim.Alone(data, c.Root)
	return candidate{claim, data, alone}, err
}

// ErrNotStored reports that the store lacks a pinned signature.
var ErrNotStored = errors.New("the cache lacks a signature")

// Stored verifies the pinned signatures again, since the lock or a key may have been edited. It makes no request.
func (c Check) Stored(pinned []lock.Signature) ([]lock.Signature, error) {
	var candidates []candidate
	for _, pin := range pinned {
		manifest, err := c.Store.Read(pin.Manifest.Digest, oci.MaxManifestSize)
		if err != nil {
			return nil, ErrNotStored
		}
		attached, _ := oci.NewContent(oci.MediaTypeManifest, manifest).AttachedTo(c.Root.Digest)
		for _, claim := range attached.Claims() {
			data, err := c.Store.Read(claim.Layer.Digest, claim.Layer.Size)
			if err != nil {
				return nil, ErrNotStored
			}
			one, err := c.candidate(claim, data)
			if err != nil {
				return nil, err
			}
			candidates = append(candidates, one)
		}
	}
	return c.judge(candidates, nil)
}

// Published verifies the signatures in the image's repository. If the pinned ones are still there and pass, it takes
// just those, so that the lock stays as it is however often the image has been signed since.
func (c Check) Published(ctx context.Context, repository oci.Source, pinned []lock.Signature) ([]lock.Signature, error) {
	claims, err := oci.FindClaims(ctx, repository, c.Root)
	if err != nil {
		return nil, err
	}
	var all, kept []candidate
	var unread []string
	for _, claim := range claims {
		data, err := claim.Read(ctx, repository)
		if errors.Is(err, failure.Verification) {
			unread = append(unread, err.Error())
			continue
		} else if err != nil {
			return nil, err
		}
		one, err := c.candidate(claim, data)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
		if slices.ContainsFunc(pinned, func(pin lock.Signature) bool { return pin.Manifest == one.alone.Manifest.Blob() }) {
			kept = append(kept, one)
		}
	}
	if signatures, err := c.judge(kept, nil); err == nil {
		return signatures, nil
	}
	return c.judge(all, unread)
}

// judge stores and returns, for each rule, one valid signature in each of cosign's two formats, since an admission
// controller may read only one of them. It fails if a rule has none. unread says why signatures could not be read.
func (c Check) judge(candidates []candidate, unread []string) (signatures []lock.Signature, failed error) {
	slices.SortFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.alone.Manifest.Digest, b.alone.Manifest.Digest) })
	for _, rule := range c.Rules {
		reasons, passedLegacy := slices.Clone(unread), map[bool]bool{}
		for _, one := range candidates {
			if passedLegacy[one.Legacy] {
				continue
			}
			signer, err := c.verify(rule, one)
			if err != nil {
				reasons = append(reasons, err.Error())
				continue
			}
			pin, err := c.store(signer, one.alone)
			if err != nil {
				return nil, err
			}
			passedLegacy[one.Legacy], signatures = true, append(signatures, pin)
		}
		if len(passedLegacy) == 0 {
			failed = errors.Join(failed, c.refuse(rule, reasons))
		}
	}
	slices.SortStableFunc(signatures, func(a, b lock.Signature) int { return cmp.Compare(a.Manifest.Digest, b.Manifest.Digest) })
	return slices.CompactFunc(signatures, func(a, b lock.Signature) bool { return a.Manifest == b.Manifest }), failed
}

func (c Check) verify(rule profile.VerifyRule, one candidate) (lock.Signer, error) {
	if rule.Key == nil {
		return c.Authority.verify(rule, one, c.Root.Digest)
	}
	return lock.Signer{Key: rule.Key.Digest()}, one.Verify(rule.Key, one.data, c.Root.Digest)
}

func (c Check) store(signer lock.Signer, s oci.Signature) (lock.Signature, error) {
	pin := lock.Signature{Signer: signer, Manifest: s.Manifest.Blob()}
	for _, content := range s.Blobs {
		blob, err := derived.Put(c.Store, content.Data)
		if err != nil {
			return pin, err
		}
		pin.Blobs = append(pin.Blobs, blob)
	}
	_, err := derived.Put(c.Store, s.Manifest.Data)
	return pin, err
}

func (c Check) refuse(rule profile.VerifyRule, reasons []string) error {
	wanted := fmt.Sprintf("%s from %s", rule.Identity, rule.Issuer)
	if rule.Key != nil {
		wanted = fmt.Sprintf("key %s (%s)", rule.Key.ID(), rule.KeyName)
	}
	slices.Sort(reasons)
	reasons = slices.Compact(reasons)
	why := strings.Join(reasons[:min(len(reasons), maxReasons)], "; ")
	if why == "" {
		why = "it has no signature; if it comes from a mirror, copy its signatures there too"
	}
	return failure.Verification.Mark(rule.At.Errorf("images.verify: %s (%s) is not signed by %s: %s", c.Ref, c.Root.Digest, wanted, why))
}
