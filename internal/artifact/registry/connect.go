package registry

import (
	"github.com/bundler/bundler/pkg/fetch"
)

// Connect returns a Client with connections of its own and no cache, for reading and pushing artifacts.
func Connect(downloads fetch.Options, o Options) (*Client, error) {
	fetcher, err := fetch.New(nil, downloads)
	if err != nil {
		return nil, err
	}
	return New(fetcher, o), nil
}
