package etcd

import (
	"context"
	"strings"
)

// apiServerKeys starts the key of each API server that has no etcd of its own. RKE2 keeps such a list in etcd too.
const apiServerKeys = "/standin/apiserver/"

// AddAPIServer records the address of an API server.
func (m Member) AddAPIServer(ctx context.Context, address string) error {
	return call(ctx, m.Address, "kv/put", map[string]any{"key": []byte(apiServerKeys + address)}, &struct{}{})
}

// APIServers returns the addresses that AddAPIServer has recorded.
func (m Member) APIServers(ctx context.Context) (addresses []string, _ error) {
	var reply struct{ Kvs []struct{ Key []byte } }
	err := call(ctx, m.Address, "kv/range", map[string]any{"key": []byte(apiServerKeys), "range_end": []byte(apiServerKeys + "~")}, &reply)
	for _, entry := range reply.Kvs {
		addresses = append(addresses, strings.TrimPrefix(string(entry.Key), apiServerKeys))
	}
	return addresses, err
}
