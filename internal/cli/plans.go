package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/plans"
	"github.com/bundler/bundler/internal/spec/rolloutspec"
	"github.com/bundler/bundler/pkg/sign"
)

type plansOptions struct {
	output, image  string
	keys           []string
	trust          cmdutil.PublicKeyFlag
	programs       []string
	archive, force bool
	rollout        plans.Rollout
	network        cmdutil.NetworkFlags
}

func newPlans(con *cmdutil.Console) *cobra.Command {
	var o plansOptions
	cmd := &cobra.Command{
		Use:   "plans BUNDLE [UPDATE] --image REF",
		Short: "Write Plans for system-upgrade-controller, and their image",
		Long: `Write DIR/plans.yaml, whose Plans stage on every node, then activate the servers
one at a time, then the agents. An agent is drained only if RKE2 or the machine
must restart. The Plans run the signed image in DIR/rollout, which holds
bundler-node and what it installs.

Give a bundle for hosts, an update for disks, or both. Either may be a delta.

` + cmdutil.BundleHelp,
		Example: `  bundler plans dist/edge/oci --image registry.example.com/edge-rollout
  bundler plans dist/edge/update --image registry.example.com/edge-rollout --archive`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return cmdutil.Takes("BUNDLE", "UPDATE")(cmd, args)
			}
			return cmdutil.Takes("BUNDLE or UPDATE")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.check(cmd); err != nil {
				return err
			}
			return o.run(cmd.Context(), con, args)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.image, "image", "", "the `REF` by which the nodes are to find the image")
	flags.StringVarP(&o.output, "output", "o", "plans", "write into `DIR`")
	flags.StringArrayVar(&o.keys, "key", nil, "sign the image with the private `KEY`; repeatable; default: as for build")
	flags.StringArrayVar((*[]string)(&o.trust), "trust", nil, "verify against the public key `PUB`, here and on hosts; repeatable; default: that of each KEY")
	flags.BoolVar(&o.archive, "archive", false, "also write the image as an archive for RKE2's images folder")
	flags.BoolVar(&o.force, "force", false, "replace a plans.yaml or an archive in DIR that this command did not write")
	flags.IntVar(&o.rollout.Attempt, "attempt", 1, "start a stopped rollout anew with a higher `N`; disks then retry an update that they fell back from")
	flags.DurationVar(&o.rollout.Patience, "wait", rolloutspec.DefaultPatience, "give each node this `DURATION` to get healthy after its switch")
	flags.BoolVar(&o.rollout.ForceDrain, "force-drain", false, "let the drain of an agent delete pods that have no controller")
	flags.StringVar(&o.rollout.Namespace, "namespace", "system-upgrade", "the controller's `NAMESPACE`")
	flags.StringVar(&o.rollout.ServiceAccount, "service-account", "system-upgrade", "the `NAME` of the controller's service account")
	flags.StringArrayVar(&o.programs, "node-binary", nil, "put the bundler-node at `PATH` in the image; repeatable; default: the one beside bundler")
	o.network.Register(flags)
	o.network.RegisterOffline()
	return cmd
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
	if o.rollout.Image, err = cmdutil.ParseRef(o.image); err != nil {
		return fmt.Errorf("--image: %w", err)
	}
	if o.rollout.Image.Digest != "" {
		return cmdutil.UsageError(cmd, "--image has a digest; leave it out, since the Plans get that of the image which is written")
	}
	return nil
}

func (o *plansOptions) run(ctx context.Context, con *cmdutil.Console, args []string) error {
	o.output = filepath.Clean(o.output)
	guard := userfile.Guard{Inputs: append(cmdutil.FilesOf(args...), onlyFiles(slices.Concat(o.keys, o.trust, o.programs))...), Force: o.force}
	cargo, err := openCargo(ctx, con, &o.network, args)
	if err != nil {
		return err
	}
	if err := o.checkOutputs(ctx, guard); err != nil {
		return err
	}
	programs, err := findNodePrograms(o.programs, cargo.arches(), "the image")
	if err != nil {
		return err
	}
	signers, _, err := (&buildOptions{keys: o.keys}).signers(ctx, con)
	if err != nil {
		return err
	}
	trusted, err := o.trusted(ctx, signers)
	if err != nil {
		return err
	}
	content, err := cargo.content(ctx, trusted)
	if err != nil {
		return err
	}
	content.Programs, o.rollout.RKE2 = programs, cargo[0].version
	if cargo.forHosts() {
		for _, key := range trusted {
			o.rollout.Trusted = append(o.rollout.Trusted, string(key.PEM()))
		}
	}
	archives, err := o.write(ctx, con, content, signers, guard)
	if err != nil {
		return err
	}

	layout, file, pushed := filepath.Join(o.output, rolloutDir), filepath.Join(o.output, plansFile), o.rollout.Image
	// A registry may delete an image once its tag has moved on.
	if pushed.Digest = ""; pushed.Tag == "" {
		pushed.Tag = o.rollout.Version()
	}
	rows := [][]string{{"rolls out", content.Carries}, {"version", o.rollout.Version()}, {"plans", file}, {"image", layout}, {"digest", string(o.rollout.Image.Digest)}}
	next := fmt.Sprintf("bundler push %s %s", cmdutil.Word(layout), pushed)
	if o.archive {
		rows, next = append(rows, []string{"archive", strings.Join(archives, ", ")}), "copy the archive into each node's /var/lib/rancher/rke2/agent/images"
	}
	return con.Table(append(rows, []string{"next", next}, []string{"then", "kubectl apply -f " + cmdutil.Word(file)}))
}

func (o *plansOptions) trusted(ctx context.Context, signers []*sign.Signer) (keys []*sign.PublicKey, _ error) {
	if len(o.trust) > 0 {
		return o.trust.Load(ctx)
	}
	for _, signer := range signers {
		keys = append(keys, signer.PublicKey())
	}
	return keys, nil
}
