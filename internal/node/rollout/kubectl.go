package rollout

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

const (
	kubectlProgram = layout.DataDir + "/bin/kubectl"
	kubeconfigFile = "/run/bundler-rollout.kubeconfig"
	// The service account's folder goes to kubectl as an open file, so the token is
	// in no argument and in no file of the node's, and kubectl sees it renewed.
	kubeconfigText = `current-context: job
contexts: [{name: job, context: {cluster: job, user: job}}]
clusters: [{name: job, cluster: {server: %q, certificate-authority: ` + carriedFile + `/ca.crt}}]
users: [{name: job, user: {tokenFile: ` + carriedFile + `/token}}]
`
)

// NodeAt returns the Node of the machine whose "/" is at root. What its kubectl says goes to log.
func (c *Cluster) NodeAt(root string, log io.Writer, stepf func(string, ...any)) (ClusterNode, error) {
	name, err := (&host.Host{Root: root}).NodeName()
	if err != nil {
		return ClusterNode{}, err
	}
	kubectl := func(ctx context.Context, args ...string) error {
		config := fmt.Sprintf(kubeconfigText, c.url)
		if err := rootdir.OpenChroot(root).Put(layout.NewFile(kubeconfigFile, 0o600, store.BlobOf([]byte(config))), strings.NewReader(config)); err != nil {
			return err
		}
		account, err := os.Open(c.account)
		if err != nil {
			return err
		}
		defer account.Close()
		cmd := commandIn(ctx, root, account, kubectlProgram, args...)
		// Root's own preferences on the node must not change what a drain does.
		cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfigFile, "KUBECACHEDIR=/run/bundler-kubectl", "KUBERC=off")
		cmd.Stdout, cmd.Stderr = log, log
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("kubectl: %w", err)
		}
		return nil
	}
	return ClusterNode{Cluster: c, Name: name, Kubectl: kubectl, Stepf: stepf}, nil
}
