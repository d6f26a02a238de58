// Package secret searches a profile and its inputs for secrets, to keep them out of bundles, locks and SBOMs. Its
// findings never quote the secret.
package secret

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/store"
)

// maxShown keeps a file that is full of secrets from flooding the terminal.
const maxShown = 50

// Check collects a profile's findings as the stages of a build reach more inputs. It is safe for concurrent use.
type Check struct {
	profile *profile.Profile
	blobs   *store.Store

	mutex    sync.Mutex
	findings []finding
	named    map[string]bool
	// tokenFiles are the paths on a node from which settings tell RKE2 to read a token.
	tokenFiles []string
}

type finding struct {
	profile.Finding
	// sample marks a value that only repeats its chart's default. It does not fail the build, but may be waived.
	sample bool
}

// place is one searched part of the profile, such as a file or an add-on's values.
type place struct {
	at     profile.Position
	name   string // follows "secret/" in the names of its findings
	title  string // names it in messages
	remedy string // for hits that have none of their own
	sample bool
}

// New starts a check. Unless blobs is nil, it caches there the results for large files and downloads.
func New(prof *profile.Profile, blobs *store.Store) *Check {
	return &Check{profile: prof, blobs: blobs, named: map[string]bool{}}
}

func (c *Check) add(p place, found *result) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.tokenFiles = append(c.tokenFiles, found.TokenFiles...)
	for _, h := range found.Hits {
		name, title := join("secret/"+p.name, h.Path), p.title
		if c.named[name] {
			continue
		}
		if h.Where != "" {
			title += ": " + h.Where
		}
		c.named[name] = true
		message := fmt.Sprintf("%s: %s %s; %s", p.at, title, h.What, cmp.Or(h.Remedy, p.remedy))
		c.findings = append(c.findings, finding{profile.Finding{Name: name, Message: message, At: p.at}, p.sample})
	}
}

// Err returns an error that lists the secrets found so far which the profile does not waive, or nil.
func (c *Check) Err() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var refused []profile.Finding
	for _, f := range c.findings {
		if !f.sample && !c.profile.Waives(f.Finding) {
			refused = append(refused, f.Finding)
		}
	}
	shown := min(len(refused), maxShown)
	err := c.profile.Refuse("would put a secret into the bundle, the lock or a site file, where anyone with a copy can read it", refused[:shown]...)
	if shown < len(refused) {
		return fmt.Errorf("%w\n  and %d more", err, len(refused)-shown)
	}
	return err
}

// Needs reports whether the waiver covers any of the findings.
func (c *Check) Needs(waiver profile.Waiver) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return slices.ContainsFunc(c.findings, func(f finding) bool { return waiver.Covers(f.Finding) })
}

// Profile checks only the profile's own settings and addresses, and reads no other file.
func Profile(prof *profile.Profile) error {
	c := New(prof, nil)
	c.Settings()
	return c.Err()
}
