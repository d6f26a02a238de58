package generation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

// Start says what a server with no etcd data does. By default it joins any server that answers. If none does, only the
// bootstrap node starts a cluster.
type Start string

const (
	// Join never starts a cluster.
	Join Start = "join"
	// NewCluster undoes Join, and lets a server that has lost its data start an empty cluster.
	NewCluster Start = "new-cluster"
)

// While some address is unreachable, a server retries this often before it starts a cluster. That outlasts a switch
// port that forwards nothing for its first 30 seconds.
const askRounds, askInterval = 8, 5 * time.Second

// Admit runs before each start of a server's RKE2. If it fails, RKE2 must not start.
func Admit(ctx context.Context, o Options) error {
	r := newRun(o)
	if err := r.load(); err != nil {
		// Damage to bundler's state must not stop a server that has its data.
		r.Warnf("%v", err)
	}
	return r.admit(ctx, askRounds)
}

// admit keeps a server with no etcd data from starting a second cluster while its own still exists.
func (r *run) admit(ctx context.Context, rounds int) error {
	if current := r.state.Current; !r.Host.RunsEtcd() || current != nil && current.Role != rke2.Server {
		return nil
	}
	own, urls := r.Host.JoinAddress(), r.joinURLs(nil)
	switch {
	case r.Start == NewCluster && own != "":
		return errNotBootstrap
	case r.Start == Join && len(urls) == 0:
		return errNowhere
	}
	if err := r.checkEtcd(); err != nil {
		return err
	}
	lost := r.Host.CheckEtcd() != nil
	if !lost && (r.Host.HasEtcdData() || r.Host.RestorePending()) {
		r.rememberEtcd()
		return r.Host.ReviewJoin()
	}
	// The loss stays on record, and keeps RKE2 from starting, until the server has somewhere to join or may start afresh.
	if err := r.chooseServer(ctx, own, urls, rounds); errors.Is(err, host.ErrNoToken) {
		return fmt.Errorf("RKE2 is not started, since this server must join the cluster that exists, and has no token; %s", r.remedy("--token-file FILE"))
	} else if err != nil || !lost {
		return err
	}
	return r.Host.GiveUpEtcd()
}

// chooseServer points a server with no data at a URL that answers. own is the join address in its settings, or "".
func (r *run) chooseServer(ctx context.Context, own string, urls []string, rounds int) error {
	pace := time.NewTicker(askInterval)
	defer pace.Stop()
	answer := r.Host.Ask(ctx, urls)
	mayStart := own == "" && r.Start != Join && !r.Host.SentToJoin()
	for round := 1; round < rounds && mayStart && answer.Server == "" && answer.Unsure && ctx.Err() == nil; round++ {
		<-pace.C
		answer = r.Host.Ask(ctx, urls)
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case answer.Server != "" && r.Start == NewCluster:
		return errAnswers(answer.Server)
	case r.Start == NewCluster, answer.Server != "" && answer.Server == own:
		return r.Host.ForgetJoin()
	case answer.Server != "":
		r.Stepf("This server has no etcd data, and joins the cluster that answers at %s", answer.Server)
		return r.Host.JoinAt(answer.Server)
	case r.Start == Join && own == "":
		return r.Host.JoinAt(urls[0])
	}
	return nil
}

var (
	errNowhere = failure.Input.Errorf("--join needs another server, and this one knows of none; set cluster.server, or list the servers in cluster.nodes")

	errNotBootstrap = failure.Input.Errorf("--new-cluster is for the bootstrap node, and this one's settings name a server to join; pass --join")
)

func errAnswers(url string) error {
	return failure.Input.Errorf("a server answers at %s, so --new-cluster would make a second cluster; stop RKE2 on the old cluster's servers first, or pass --join", url)
}

func (r *run) rememberEtcd() {
	if err := r.Host.RememberEtcd(); err != nil {
		// A full disk is no reason to stop a server that has its data.
		r.Warnf("cannot record that this server has etcd data: %v", err)
	}
}

// checkEtcd fails for a server that has lost its etcd data, and has not been told what to do about it.
func (r *run) checkEtcd() error {
	if r.Start != "" {
		return nil
	}
	return Held(r.Host)
}

// Held returns an error if RKE2 must not start because the server has lost its etcd data.
func Held(h *host.Host) error {
	lost := h.CheckEtcd()
	if lost == nil {
		return nil
	}
	command := "bundler-node admit"
	if OnDisk(h) {
		command = "bundler-node first-boot"
	}
	return fmt.Errorf("%w, so RKE2 is not started. If other servers have the cluster, delete this Node there and run `%s --join`. Otherwise look in lost+found, "+
		"restore a snapshot with `rke2 server --cluster-reset`, or run `%[2]s --new-cluster` to begin with an empty one", lost, command)
}

// checkIdentified refuses to guess the role of a new node.
func (r *run) checkIdentified(id inventory.Identity) error {
	if id.RoleUnknown && r.state.Current == nil && r.state.Switch == nil {
		return failure.Input.Errorf("cluster.nodes has neither this machine's host name nor its MAC, and one server too many can cost etcd its quorum; %s",
			r.remedy("--node NAME or, for a machine that is not listed, --role agent or --role server"))
	}
	return nil
}

// derive returns the generation that a bundle makes of this node, and the files that are generated for it.
// A bootstrap node that has ever been told to join goes on joining.
func (r *run) derive(digest store.Digest, p *bundle.Platform, id inventory.Identity) (*generation, map[string][]byte, error) {
	if id.Role == rke2.Server {
		r.state.Join = r.mustJoin()
		if r.state.Join {
			id = id.Joining(p.RKE2.Config[rke2.Server])
		}
	}
	return newGeneration(digest, p, id, r.hasToken())
}

func (r *run) mustJoin() bool { return r.Start == Join || r.state.Join && r.Start != NewCluster }

// findCluster makes a server with no etcd data join, if its cluster is already running. That includes a server whose
// RKE2 was uninstalled. A disk has no network this early, and leaves the question to Admit.
func (r *run) findCluster(ctx context.Context, id inventory.Identity, config rke2.Config) error {
	wouldStart := id.Bootstrap && !r.mustJoin() && !r.Host.HasEtcdData()
	if id.Role != rke2.Server || !wouldStart && r.Host.CheckEtcd() == nil || config.Last(datastoreKey) != "" || !r.Host.RunsEtcd() {
		return nil
	}
	if server := r.Host.Ask(ctx, id.JoinURLs(config)).Server; server != "" {
		if r.Start == NewCluster {
			return errAnswers(server)
		}
		r.Stepf("This server has no etcd data, and its cluster answers at %s, so it joins", server)
		r.Start = Join
	}
	return ctx.Err()
}
