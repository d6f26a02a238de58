package bundler

import (
	"context"
	"crypto/rsa"
	"slices"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/pkg/sign"
	"github.com/bundler/bundler/pkg/store"
)

// Format is something that Build can write.
type Format string

// The formats. Each of the three disks brings the bundle with it, and an update for nodes that run an earlier disk.
const (
	FormatBundle Format = "oci"
	FormatImage  Format = "image"
	FormatRaw    Format = "raw"
	FormatQcow2  Format = "qcow2"
	FormatISO    Format = "iso"
)

// BuildOptions are the settings of a build. Only Signers is required.
type BuildOptions struct {
	// Signers sign everything that is written.
	Signers []*sign.Signer
	// Dir is the output directory. The default is dist/<name>.
	Dir string
	// Formats defaults to FormatBundle alone.
	Formats []Format
	// Locked fails the build rather than make or change the lock beside the profile.
	Locked bool
	// NodePrograms are files or directories that hold bundler-node, which a disk needs. The default is beside this program.
	NodePrograms []string
	// TPMPolicyKey is the RSA-2048 key that a disk with os.encrypt needs. Every update of that disk needs the same key.
	TPMPolicyKey *rsa.PrivateKey
	// CacheDir keeps downloads. The default is the commands' own cache.
	CacheDir string
	Network  Network

	// OnProgress and OnWarning may be nil. They are called one at a time, and the build waits for them.
	OnProgress func(Progress)
	OnWarning  func(message string)
}

// Result is what Build has written.
type Result struct {
	// Path is the bundle's OCI layout and Digest is its digest. If FormatImage was the only format, they are the image's.
	Path   string
	Digest store.Digest
	// Disks are the paths of the disk images.
	Disks []string
	// Sites has a file for each of the profile's sites, sorted by name.
	Sites []SiteFile
}

// SiteFile is the signed file that the nodes of one site need with the bundle.
type SiteFile struct {
	Name, Path string
	Revision   int
	Digest     store.Digest
	// Changed means that the site is new or has changed, so that its nodes lack this file.
	Changed bool
}

// Build downloads what the profile at path needs, and writes it as a signed bundle. The lock beside the profile is
// made or updated as needed. A build that fails leaves the lock and the output directory as they were.
func Build(ctx context.Context, path string, o BuildOptions) (Result, error) {
	if len(o.Signers) == 0 || slices.Contains(o.Signers, nil) {
		return Result{}, failure.Input.Errorf("a build needs a key to sign with; load one with sign.LoadSigner, and pass it in Signers")
	}
	reporter := &callbacks{progress: o.OnProgress, warning: o.OnWarning}
	downloads, registries, err := o.Network.options(reporter)
	if err != nil {
		return Result{}, err
	}
	keys := build.Keys{Signers: o.Signers}
	if o.TPMPolicyKey != nil {
		if keys.TPMPolicy, err = pcrpolicy.NewSigner(o.TPMPolicyKey); err != nil {
			return Result{}, failure.Input.Errorf("TPMPolicyKey: %w", err)
		}
	}
	req := build.Request{
		Project: build.Project{Path: path, CacheDir: o.CacheDir, Fetch: downloads, Registry: registries, Reporter: reporter},
		Dir:     o.Dir, Locked: o.Locked, NodePrograms: o.NodePrograms,
		Keys: func(context.Context, *store.Store) (build.Keys, error) { return keys, nil },
	}
	for _, format := range o.Formats {
		req.Formats = append(req.Formats, build.Format(format))
	}
	built, err := build.Run(ctx, req)
	if err != nil {
		return Result{}, err
	}
	result := Result{Path: built.Layouts[0].Dir, Digest: built.Layouts[0].Root.Digest}
	for _, disk := range built.Disks {
		result.Disks = append(result.Disks, disk.Path)
	}
	for _, file := range built.SiteFiles {
		result.Sites = append(result.Sites, SiteFile{Name: file.Name, Path: file.Path, Revision: file.Revision, Digest: file.Digest, Changed: file.Changed})
	}
	return result, nil
}
