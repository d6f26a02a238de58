package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/plans"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

type plansOptions struct {
	output, image   string
	keys            []string
	trust           cmdutil.PublicKeyFlag
	programs, sites []string
	archive, force  bool
	rollout         plans.Rollout
	network         cmdutil.NetworkFlags
}

type plansReport struct {
	Title    string         `json:"title"`
	Version  string         `json:"version"`
	Plans    string         `json:"plans"`
	Image    string         `json:"image"`
	Digest   store.Digest   `json:"digest"`
	Ref      string         `json:"ref"`
	Archives []string       `json:"archives,omitempty"`
	Arches   []rke2.Arch    `json:"arches"`
	Sites    []site.Summary `json:"sites,omitempty"`
}

func newPlans(con *cmdutil.Console) *cobra.Command {
	var o plansOptions
	cmd := &cobra.Command{
		Use:   "plans [BUNDLE] [UPDATE] [--site FILE] --image REF",
		Short: "Write Plans for system-upgrade-controller, and their image",
		Long: `Write DIR/plans.yaml, whose Plans stage on every node, then activate the servers
one at a time, then the agents. An agent is drained only if RKE2 or the machine
must restart. The Plans run the signed image in DIR/rollout, which holds
bundler-node and what it installs.

Give a bundle for hosts, an update for disks, or both. Either may be a delta or
a patch.

With --site, each node also takes the file of its own site, and keeps the one that
it has if there is none. With --site alone, only site files are renewed, on hosts
and on disks. Secrets are never in the image.

` + cmdutil.BundleHelp,
		Example: `  bundler plans dist/edge/oci --image registry.example.com/edge-rollout
  bundler plans dist/edge/update --image registry.example.com/edge-rollout --archive
  bundler plans --site dist/edge/sites --image registry.example.com/edge-rollout`,
		RunE: func(cmd *cobra.Command, args []string) error {
			payloads, sites := plans.SplitArguments(args)
			o.sites = append(o.sites, sites...)
			if err := cmp.Or(o.checkInputs(cmd, payloads), o.check(cmd)); err != nil {
				return err
			}
			return o.run(cmd.Context(), con, payloads)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.image, "image", "", "the `REF` by which the nodes are to find the image")
	flags.StringArrayVar(&o.sites, "site", nil, "roll out the site `FILE`, or every one in a directory; repeatable")
	flags.StringVarP(&o.output, "output", "o", "plans", "write into `DIR`")
	flags.StringArrayVar(&o.keys, "key", nil, "sign the image with the private `KEY`; repeatable; default: as for build")
	flags.StringArrayVar((*[]string)(&o.trust), "trust", nil, "verify against the public key `PUB`, here and on hosts; repeatable; default: that of each KEY")
	flags.BoolVar(&o.archive, "archive", false, "also write the image as an archive for RKE2's images directory")
	flags.BoolVar(&o.force, "force", false, "replace a plans.yaml or an archive in DIR that this command did not write")
	flags.IntVar(&o.rollout.Attempt, "attempt", 1, "start a stopped rollout anew with a higher `N`; disks then retry an update that they fell back from")
	flags.DurationVar(&o.rollout.Patience, "wait", rolloutspec.DefaultPatience, "give each node this `DURATION` to get healthy after its switch")
	flags.BoolVar(&o.rollout.ForceDrain, "force-drain", false, "let the drain of an agent delete pods that have no controller")
	flags.BoolVar(&o.rollout.Split, "split-servers", false, "allow for servers that run only etcd or only the control plane, although the profile shows none")
	flags.StringVar(&o.rollout.Namespace, "namespace", "system-upgrade", "the controller's `NAMESPACE`")
	flags.StringVar(&o.rollout.ServiceAccount, "service-account", "system-upgrade", "the `NAME` of the controller's service account")
	flags.StringArrayVar(&o.programs, "node-binary", nil, "put the bundler-node at `PATH` in the image; repeatable; default: the one beside bundler")
	o.network.Register(flags)
	o.network.RegisterOffline()
	return cmdutil.AddJSON(cmd)
}

func (o *plansOptions) checkInputs(cmd *cobra.Command, payloads []string) error {
	switch {
	case slices.Contains(o.sites, ""):
		return cmdutil.UsageError(cmd, "--site is empty")
	case len(payloads) > 1:
		return cmdutil.Takes("BUNDLE", "UPDATE")(cmd, payloads)
	case len(payloads) == 1:
		return cmdutil.Takes("BUNDLE or UPDATE")(cmd, payloads)
	case len(o.sites) == 0:
		return cmdutil.UsageError(cmd, "missing BUNDLE or UPDATE; to renew site files alone, pass --site")
	}
	return nil
}

func (o *plansOptions) check(cmd *cobra.Command) (err error) {
	switch {
	case o.image == "":
		return cmdutil.UsageError(cmd, "missing --image: give the name that the image will have at the site, such as registry.example.com/edge-rollout")
	case o.output == "":
		return cmdutil.UsageError(cmd, "-o is empty")
	case o.rollout.Attempt < 1:
		return cmdutil.UsageError(cmd, "--attempt is %d; want 1 or more", o.rollout.Attempt)
	case o.rollout.Patience <= 0:
		return cmdutil.UsageError(cmd, "--wait is %s; want a time above zero, such as 10m", o.rollout.Patience)
	case len(validation.IsDNS1123Label(o.rollout.Namespace)) > 0:
		return cmdutil.UsageError(cmd, "--namespace is %.100q; want up to 63 lower-case letters, digits and '-'", o.rollout.Namespace)
	case len(validation.IsDNS1123Subdomain(o.rollout.ServiceAccount)) > 0:
		return cmdutil.UsageError(cmd, "--service-account is %.100q; want lower-case letters, digits, '-' and '.'", o.rollout.ServiceAccount)
	}
	if o.rollout.Image, err = artifact.ParseRef(o.image); err != nil {
		return fmt.Errorf("--image: %w", err)
	}
	if o.rollout.Image.Digest != "" {
		return cmdutil.UsageError(cmd, "--image has a digest; leave it out, since the Plans get that of the image which is written")
	}
	return nil
}

func (o *plansOptions) run(ctx context.Context, con *cmdutil.Console, args []string) error {
	result, err := plans.Run(ctx, plans.Request{
		Payloads: args, Sites: o.sites, Connect: o.network.Connector(con), Dir: o.output, Rollout: o.rollout, Archive: o.archive, Force: o.force,
		NodePrograms: o.programs, KeyFiles: slices.Concat(o.keys, o.trust), Stepf: con.Stepf,
		Keys: func(ctx context.Context) ([]*sign.Signer, []*sign.PublicKey, error) { return o.loadKeys(ctx, con) },
	})
	if err != nil {
		return err
	}
	// By default each version is pushed under its own tag, since a registry may delete an image whose tag has moved on.
	version, pushed := result.Rollout.Version(), o.rollout.Image
	pushed.Tag = cmp.Or(pushed.Tag, version)
	rows := [][]string{{"rolls out", result.Carries}, {"version", version}, {"plans", result.Plans}, {"image", result.Image}, {"digest", string(result.Rollout.Image.Digest)}}
	rows = append(rows, []string{"runs on", words.List(result.Arches)})
	next := fmt.Sprintf("bundler push %s %s", words.Shell(result.Image), pushed)
	if o.archive {
		rows = append(rows, []string{"archive", words.List(result.Archives)})
		next = "copy the archive into each node's /var/lib/rancher/rke2/agent/images"
	}
	report := plansReport{result.Carries, version, result.Plans, result.Image, result.Rollout.Image.Digest, pushed.String(), result.Archives, result.Arches, result.Sites}
	return cmdutil.PrintResult(con, report, append(rows, []string{"next", next}, []string{"then", "kubectl apply -f " + words.Shell(result.Plans)}))
}

func (o *plansOptions) loadKeys(ctx context.Context, con *cmdutil.Console) (signers []*sign.Signer, trusted []*sign.PublicKey, err error) {
	if signers, err = loadSigners(ctx, con, o.keys); err != nil {
		return nil, nil, err
	}
	if len(o.trust) > 0 {
		trusted, err = o.trust.Load(ctx)
		return signers, trusted, err
	}
	for _, signer := range signers {
		trusted = append(trusted, signer.PublicKey())
	}
	return signers, trusted, nil
}
