package etcd

import (
	"context"
	"errors"
)

// tokenKey holds the cluster's token once that has been rotated. RKE2 has its bootstrap data there instead, encrypted with the token.
var tokenKey = []byte("/standin/token")

// SetToken records the cluster's new token.
func (m Member) SetToken(ctx context.Context, token string) error {
	return call(ctx, m.Address, "kv/put", map[string]any{"key": tokenKey, "value": []byte(token)}, &struct{}{})
}

// Token returns the token that SetToken has recorded on any server.
func (m Member) Token(ctx context.Context) (string, error) {
	var reply struct{ Kvs []struct{ Value []byte } }
	if err := call(ctx, m.Address, "kv/range", map[string]any{"key": tokenKey}, &reply); err != nil {
		return "", err
	}
	if len(reply.Kvs) == 0 {
		return "", errors.New("the token has never been rotated")
	}
	return string(reply.Kvs[0].Value), nil
}
