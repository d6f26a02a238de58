package outdated

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

// maxFailures is how many lookups in a row may fail before a registry counts as down. Each has had its retries, so
// trying hundreds more would take many minutes.
const maxFailures = parallelLookups

// outages holds, for each registry, the failures since its last answer. The zero value is ready to use.
type outages struct {
	mu     sync.Mutex
	byHost map[string][]error
}

// down returns an error if the registry should not be asked again.
func (o *outages) down(host string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if failures := o.byHost[host]; len(failures) >= maxFailures {
		return fmt.Errorf("it was not asked for, since %s failed %d times in a row: %w", host, maxFailures, failures[0])
	}
	return nil
}

func (o *outages) record(host string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byHost == nil {
		o.byHost = map[string][]error{}
	}
	if err == nil || errors.Is(err, registry.ErrNotFound) || registry.IsRefusal(err) {
		delete(o.byHost, host)
	} else {
		o.byHost[host] = append(o.byHost[host], err)
	}
}

// digestOf returns the digest that a tag has today.
func (c *checker) digestOf(ctx context.Context, ref imageref.Reference) (store.Digest, error) {
	if err := c.outages.down(ref.Registry); err != nil {
		return "", err
	}
	found, err := c.Registries.Repository(ref, nil).Resolve(ctx)
	c.outages.record(ref.Registry, err)
	return found.Digest, err
}
