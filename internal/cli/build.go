package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/store"
)

type buildOptions struct {
	output     string
	keys       []string
	locked     bool
	force      bool
	push       string
	formats    []string
	programs   []string
	secureBoot secureBootFlags
	tpmPolicy  tpmPolicyFlag
	network    cmdutil.NetworkFlags
}

func newBuild(con *cmdutil.Console) *cobra.Command {
	var o buildOptions
	cmd := &cobra.Command{
		Use:   "build PROFILE",
		Short: "Turn a profile into a signed bundle or disk",
		Long: `Download what a profile needs, and write it to DIR/oci as a signed bundle. The
lock is made if there is none, and changes only where the profile has. A build
that fails leaves the lock, and all that DIR holds, as they were.

Each of the profile's sites gets a signed file, DIR/sites/<site>.site.

--format image writes the same tree to DIR/image, as an ordinary image for COPY --from.
--format raw and qcow2 write the bundle, and a disk that boots into it as
DIR/<name>-<arch>.<format>. The profile's os.base is its operating system.
--format iso writes that disk as an installer, for a CD, virtual media or a stick.
With any disk comes DIR/update, which ` + "`bundler-node upgrade`" + ` installs on running nodes.

With no --key, the first build makes a key in your config directory.`,
		Example: "  bundler build edge.yaml\n  bundler build edge.yaml --locked --key release.key --push registry.example.com/edge:v1",
		Args:    cmdutil.Takes("PROFILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			formats, target, err := o.parse(cmd)
			if err != nil {
				return err
			}
			return o.run(cmd.Context(), con, args[0], formats, target)
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.output, "output", "o", "", "write into `DIR`; default: dist/<name>")
	flags.StringArrayVar(&o.keys, "key", nil, "sign with the private `KEY`: a file, env://NAME or a KMS URI; repeatable")
	flags.BoolVar(&o.locked, "locked", false, "fail rather than make or change the lock")
	flags.BoolVar(&o.force, "force", false, "let a disk or a site file replace a file that no build wrote, or a disk that has been booted")
	flags.StringVar(&o.push, "push", "", "then push the bundle to `REF`, or the image if that is the only format")
	flags.StringSliceVar(&o.formats, "format", nil, "write each `FORMAT`: oci (the default), image, "+words.List(diskfile.Formats))
	flags.StringArrayVar(&o.programs, "node-binary", nil, "put the bundler-node at `PATH` on disks; repeatable; default: the one beside bundler")
	cmdutil.AddJSON(cmd)
	o.secureBoot.register(flags)
	o.tpmPolicy.register(flags)
	o.network.Register(flags)
	o.network.RegisterOffline()
	return cmd
}

// parse refuses flags that would otherwise fail only after the downloads. target is nil without --push.
func (o *buildOptions) parse(cmd *cobra.Command) (formats []build.Format, target *imageref.Reference, _ error) {
	for _, name := range o.formats {
		formats = append(formats, build.Format(name))
	}
	if err := build.CheckFormats(formats); err != nil {
		return nil, nil, cmdutil.UsageError(cmd, "%v", err)
	}
	if err := o.secureBoot.check(cmd, slices.ContainsFunc(formats, build.Format.IsDisk)); err != nil {
		return nil, nil, err
	}
	if cmd.Flags().Changed("tpm-policy-key") && o.tpmPolicy == "" {
		return nil, nil, cmdutil.UsageError(cmd, "--tpm-policy-key is empty; give it a value, or leave it out")
	}
	if _, err := oci.OpenLayout(o.output); o.output != "" && err == nil {
		return nil, nil, cmdutil.UsageError(cmd, "%s is itself an OCI layout, and -o takes the directory that is to hold oci/", o.output)
	}
	if !cmd.Flags().Changed("push") {
		return formats, nil, nil
	}
	if o.network.Offline {
		return nil, nil, cmdutil.UsageError(cmd, "--push needs the network, which %s forbids; build now, and run `bundler push` later", cmdutil.Origin(cmd.Flags(), "offline"))
	}
	ref, err := artifact.ParseRef(o.push)
	if err != nil {
		return nil, nil, fmt.Errorf("--push: %w", err)
	}
	return formats, &ref, nil
}

func (o *buildOptions) run(ctx context.Context, con *cmdutil.Console, path string, formats []build.Format, target *imageref.Reference) error {
	project, err := projectAt(path, con, &o.network)
	if err != nil {
		return err
	}
	result, err := build.Run(ctx, build.Request{
		Project: project, Dir: o.output, Formats: formats, Locked: o.locked, Force: o.force, NodePrograms: o.programs,
		KeyFiles: append([]string{o.secureBoot.key, o.secureBoot.cert, string(o.tpmPolicy)}, o.keys...),
		Keys:     func(ctx context.Context, cache *store.Store) (build.Keys, error) { return o.loadKeys(ctx, con, cache) },
	})
	if err != nil {
		return err
	}
	first, rows, err := describeBuild(ctx, result)
	if err != nil {
		return err
	}
	report := reportBuild(result)
	written := words.Shell(result.Layouts[0].Dir)
	if target != nil {
		pointToUpdate(con, first, result.Dir, "push")
		if len(result.SiteFiles) > 0 {
			con.Stepf("site files are not pushed; they are in %s", filepath.Dir(result.SiteFiles[0].Path))
		}
		pushed, err := push(ctx, con, o.network.Connector(con), first, *target)
		if err != nil {
			return fmt.Errorf("%w\nthe %s is built; to try again: bundler push %s %s", err, first.Kind.Noun(), written, target)
		}
		rows, report.Pushed = append(rows, pushed...), target.String()
	}
	if con.JSON {
		return cmdutil.PrintJSON(con, report)
	}
	next := "bundler verify " + written
	if len(result.Disks) > 0 {
		next = "bundler flash " + words.Shell(result.Disks[0].Path) + " DEVICE"
		if result.Keys.TPMPolicy != nil {
			next += " --recovery-key-file FILE"
		}
		if len(result.SiteFiles) > 0 {
			next += " --site " + words.Shell(result.SiteFiles[0].Path)
		}
	}
	return con.Table(append(rows, []string{"next", next + " --key " + words.Shell(publicKeyFile(ctx, o.keys, result.Keys.Signers[0]))}))
}

func (o *buildOptions) loadKeys(ctx context.Context, con *cmdutil.Console, cache *store.Store) (keys build.Keys, err error) {
	if keys.SecureBoot, err = o.secureBoot.load(ctx, con); err != nil {
		return keys, err
	}
	if keys.TPMPolicy, err = o.tpmPolicy.load(ctx, con); err != nil {
		return keys, err
	}
	keys.Signers, err = loadLazySigners(ctx, con, o.keys, cache)
	return keys, err
}

// describeBuild reads back what was written. It returns the first layout's artifact, and the rows of the summary.
func describeBuild(ctx context.Context, result build.Result) (first artifact.Artifact, rows [][]string, err error) {
	for i, layout := range result.Layouts {
		a, err := artifact.OpenLayout(ctx, layout.Dir, "")
		if err != nil {
			return first, nil, err
		}
		summary, err := a.Summarise(ctx)
		if err != nil {
			return first, nil, err
		}
		digestLabel := a.Kind.Noun() + " digest"
		if i == 0 {
			first, digestLabel = a, "digest"
			rows = append(rows, []string{"built", summary.Title})
		}
		rows = append(rows, []string{a.Kind.Noun(), layout.Dir + " (" + bytesize.Size(summary.Size) + ")"}, []string{digestLabel, string(a.Root.Digest)})
	}
	signers, err := oci.Signers(ctx, first.Source, first.Root)
	rows = append(rows, []string{"signed by", claimedKeys(signers)})
	for _, disk := range result.Disks {
		rows = append(rows, []string{"disk", fmt.Sprintf("%s (for a drive of at least %s; kernel %s)", disk.Path, bytesize.Size(disk.DriveSize), disk.Kernel)})
	}
	if signer := result.Keys.SecureBoot; signer != nil {
		rows = append(rows, []string{"secure boot", signer.Certificate().Subject.String()})
	}
	if signer := result.Keys.TPMPolicy; signer != nil {
		rows = append(rows, encryptionRow(signer.Key().ID()))
	}
	rows = slices.Concat(rows, verifiedRows(result.Lock), siteFileRows(result.SiteFiles))
	return first, append(rows, []string{"lock", describeLock(result.Locked)}, []string{"downloaded", bytesize.Size(result.Downloaded)}), err
}

func projectAt(path string, con *cmdutil.Console, network *cmdutil.NetworkFlags) (build.Project, error) {
	downloads, registries, err := network.Options(con)
	return build.Project{Path: path, CacheDir: network.CacheDir, Fetch: downloads, Registry: registries, Reporter: con.Reporter}, err
}
