package report

import (
	"context"
	"errors"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/pkg/layout"
)

var errNoLogin = errors.New("only a server that has started has a login that may list this")

// admin runs kubectl with a server's admin login.
func (c *collector) admin(ctx context.Context, args ...string) ([]byte, error) {
	if info, _ := c.disk.Stat(layout.DataDir + "/" + string(host.AsAdmin)); info == nil {
		return nil, errNoLogin
	}
	return c.Host.Kubectl(host.AsAdmin).Run(ctx, nil, args...)
}

// ownField has, for each kind that a kubelet may list, the field selector that limits the list to its own node.
var ownField = map[string]string{"nodes": "metadata.name", "pods": "spec.nodeName"}

// listing prints a table, because whole objects hold arguments, variables and annotations that may be secret.
func (c *collector) listing(kind string, flags ...string) source {
	file, args := "cluster/"+kind+".txt", append([]string{"get", kind}, flags...)
	return source{name: file, live: true, read: func(ctx context.Context) ([]File, error) {
		printed, err := c.admin(ctx, args...)
		if errors.Is(err, errNoLogin) && ownField[kind] != "" {
			printed, err = c.listOwn(ctx, ownField[kind], args)
		}
		if err != nil {
			return nil, err
		}
		return []File{{file, tail(string(printed), maxFile/2)}}, nil
	}}
}

func (c *collector) listOwn(ctx context.Context, field string, args []string) ([]byte, error) {
	name, err := c.Host.NodeName()
	if err != nil {
		return nil, err
	}
	return c.Host.Kubectl(host.AsNode).Run(ctx, nil, append(args, "--field-selector="+field+"="+name)...)
}
