package resolve_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/resolve"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/ship/catalog"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

const (
	signedApp, unsignedApp = "quay.io/vendor/app:v1", "quay.io/other/app:v1"
	verifyHead             = "rke2: {version: v1.34.3+rke2r1}\n"
	vendorRule             = `{match: "quay.io/vendor/*", key: vendor.pub}`
)

// signedProject bundles an image that the returned key has signed, and one that nobody has.
func signedProject(t *testing.T) (*buildtest.Project, *sign.Signer) {
	t.Helper()
	p, vendor := buildtest.New(t, verifyHead), ocitest.NewSigner(t)
	p.Registry.Publish(signedApp, images.Spec{Arches: []string{"amd64", "s390x"}})
	p.Registry.Publish(unsignedApp, images.Spec{})
	p.Must(p.Registry.Sign(signedApp, vendor))
	p.Write("vendor.pub", string(vendor.PublicKey().PEM()))
	setRules(p, vendorRule)
	return p, vendor
}

func setRules(p *buildtest.Project, rules ...string) {
	p.SetProfile(verifyHead + "images: {include: [" + signedApp + ", " + unsignedApp + "], verify: [" + strings.Join(rules, ", ") + "]}\n")
}

func wantBuildError(t *testing.T, p *buildtest.Project, options buildtest.Options, kind error, texts ...string) {
	t.Helper()
	_, err := p.Build(options)
	expect.Error(t, err, kind, texts...)
}

func TestALockedBuildVerifiesAgainWithNoRequest(t *testing.T) {
	t.Parallel()
	p, vendor := signedProject(t)
	wantLocked := buildtest.Options{Locked: true}
	first := p.MustBuild()
	if got := first.Lock.Verified; len(got) != 1 || got[0].Ref != signedApp || got[0].Signatures[0].Key != vendor.PublicKey().Digest() {
		t.Fatalf("the lock records %+v", got)
	}
	p.Registry.Reset()
	if again := ocitest.Must(p.Build(wantLocked)); again.Root.Digest != first.Root.Digest || p.Registry.Requests("") != 0 {
		t.Errorf("a locked build made %d requests, and has the digest %s", p.Registry.Requests(""), again.Root.Digest)
	}

	stranger := ocitest.NewSigner(t)
	p.Write("vendor.pub", string(stranger.PublicKey().PEM()))
	wantBuildError(t, p, wantLocked, failure.Verification, signedApp, stranger.PublicKey().ID(), "looks for others")
	p.Write("vendor.pub", string(vendor.PublicKey().PEM()))

	// A lock that claims the signature for another image proves nothing.
	forged := *first.Lock
	other := first.Lock.Images[slices.IndexFunc(first.Lock.Images, func(i lock.UsedImage) bool { return i.Ref == unsignedApp })]
	forged.Verified = []lock.Verified{{Ref: unsignedApp, Digest: other.Digest, Signatures: first.Lock.Verified[0].Signatures}, first.Lock.Verified[0]}
	setRules(p, `{match: "quay.io/*", key: vendor.pub}`)
	wantBuildError(t, p, wantLocked, resolve.ErrStale, "a signature of the image "+unsignedApp)
	p.Must(forged.Write(lock.PathFor(filepath.Join(p.Dir, buildtest.ProfileFile))))
	wantBuildError(t, p, wantLocked, failure.Verification, unsignedApp)
}

func TestAnEmptyCacheGetsThePinnedSignatureOrFails(t *testing.T) {
	t.Parallel()
	p, vendor := signedProject(t)
	first := p.MustBuild()
	p.Must(p.Registry.Sign(signedApp, ocitest.NewSigner(t), vendor))
	p.Cache = t.TempDir()
	if again := ocitest.Must(p.Build(buildtest.Options{Locked: true})); again.Root.Digest != first.Root.Digest {
		t.Errorf("a further signature changed the digest")
	}
	p.Must(p.Registry.Sign(signedApp))
	p.Cache = t.TempDir()
	wantBuildError(t, p, buildtest.Options{Locked: true}, failure.Verification, signedApp, "it has no signature")
}

func TestEveryRuleThatMatchesMustPass(t *testing.T) {
	t.Parallel()
	p, vendor := signedProject(t)
	auditor := ocitest.NewSigner(t)
	p.Write("auditor.pub", string(auditor.PublicKey().PEM()))
	p.Write("base.yaml", verifyHead+"images: {verify: ["+vendorRule+"]}\n")
	p.SetProfile("extends: base.yaml\nimages: {include: [" + signedApp + `], verify: [{match: quay.io/vendor/app, key: auditor.pub}]}`)
	wantBuildError(t, p, buildtest.Options{}, failure.Verification, "auditor.pub")
	p.Must(p.Registry.Sign(signedApp, auditor))
	wantBuildError(t, p, buildtest.Options{}, failure.Verification, "base.yaml", "vendor.pub")
	p.Must(p.Registry.Sign(signedApp, auditor, vendor))
	if got := p.MustBuild().Lock.Verified[0].Signers(); len(got) != 2 {
		t.Errorf("the signers are %q", got)
	}
}

func TestARuleThatMatchesNoImageIsRefused(t *testing.T) {
	t.Parallel()
	p, _ := signedProject(t)
	const mistyped = `{match: "quay.io/vendr/*", key: vendor.pub}`
	for _, rules := range []string{mistyped, vendorRule + ", " + mistyped} {
		setRules(p, rules)
		wantBuildError(t, p, buildtest.Options{}, failure.Input, "quay.io/vendr/* matches no image")
	}
}

func TestASignedIndexIsBundledWholeButNoNodeGetsTheRest(t *testing.T) {
	t.Parallel()
	p, _ := signedProject(t)
	for rule, whole := range map[string]bool{vendorRule: true, strings.Replace(vendorRule, "}", ", allPlatforms: false}", 1): false} {
		setRules(p, rule)
		built := p.MustBuild()
		p.Must(built.Check(t.Context()))
		held := ocitest.Must(ocitest.Must(catalog.Open(t.Context(), built.Bundle)).Assembled()).Images
		image := held[slices.IndexFunc(held, func(i catalog.Image) bool { return i.Reference().String() == signedApp })]
		if (image.Lacks == nil) != whole || len(image.Signatures[image.Root.Digest]) != 1 {
			t.Errorf("%s: the image lacks %v, and has the signatures %v", rule, image.Lacks, image.Signatures)
		}
		platform := ocitest.Must(built.Platform(t.Context(), rke2.AMD64))
		for _, entry := range platform.Entries {
			for _, digest := range entry.Layers() {
				if layer := platform.Layer(digest); layer.MediaType != bundle.PayloadType || slices.Contains(built.Lock.Evidence(), layer.Blob()) && layer.Size > 2 {
					t.Errorf("%s is made of evidence", entry.Path)
				}
			}
		}
	}
}

func TestARuleAlsoCoversTheImagesInRKE2sArchives(t *testing.T) {
	t.Parallel()
	const pause, rule = "docker.io/rancher/mirrored-pause:3.6", `{match: "rancher/mirrored-*", key: vendor.pub`
	p, vendor := signedProject(t)
	byArchive, blobs, err := ocitest.Must(catalog.Open(t.Context(), p.MustBuild().Bundle)).Runnables(t.Context(), rke2.AMD64)
	p.Must(err)
	all := slices.Concat(byArchive...)
	archived := all[slices.IndexFunc(all, func(r catalog.Runnable) bool { return r.Names[0].String() == pause })]
	config, _ := blobs.Holder(archived.Blobs[0].Digest).Config(archived.Blobs[0].Digest)

	setRules(p, rule+"}")
	wantBuildError(t, p, buildtest.Options{}, failure.Verification, pause, "its registry does not have it")
	p.Registry.Publish(pause, images.Spec{})
	p.Must(p.Registry.Sign(pause, vendor))
	wantBuildError(t, p, buildtest.Options{}, failure.Verification, pause, "is another image")
	p.Registry.Put(pause, oci.NewContent(archived.Blobs[0].MediaType, config), archived.Manifest)
	wantBuildError(t, p, buildtest.Options{}, failure.Verification, pause, "it has no signature")
	p.Must(p.Registry.Sign(pause, vendor))
	if got := p.MustBuild().Lock.Verified; len(got) != 1 || got[0].Ref != pause {
		t.Errorf("the lock records %+v", got)
	}
	p.Registry.Reset()
	if ocitest.Must(p.Build(buildtest.Options{Locked: true})); p.Registry.Requests("") != 0 {
		t.Error("a locked build asked the registry")
	}
	setRules(p, rule+", except: [rancher/mirrored-pause]}")
	if got := p.MustBuild().Lock.Verified; got != nil {
		t.Errorf("with an exception, the lock records %+v", got)
	}
}

func TestARuleAlsoCoversTheBaseOfADisk(t *testing.T) {
	t.Parallel()
	const base = "quay.io/vendor/os:v1"
	p, vendor := signedProject(t)
	p.Registry.Publish(base, images.Spec{})
	p.SetProfile(verifyHead + "os: {base: " + base + ", login: none}\nimages: {verify: [" + vendorRule + "]}\n")
	wantBuildError(t, p, buildtest.Options{}, failure.Verification, base)
	p.Must(p.Registry.Sign(base, vendor))
	if got := p.MustBuild().Lock.Verified; len(got) != 1 || got[0].OtherPlatforms != nil {
		t.Errorf("the lock records %+v", got)
	}
}

func TestAnArchiveAmongTheFilesCannotBringAnImageThatARuleWantsSigned(t *testing.T) {
	t.Parallel()
	p, _ := signedProject(t)
	withArchive := func(name, member, content string) {
		p.Write("own.tar", string(fakeos.Pack(fakeos.File(member, 0o644, content))))
		p.SetProfile(verifyHead + "images: {include: [" + signedApp + "], verify: [" + vendorRule + "]}\nfiles: [{path: /var/lib/rancher/rke2/agent/images/" + name + ", from: own.tar}]")
	}
	for member, content := range map[string]string{
		"manifest.json": `[{"RepoTags": ["` + signedApp + `"]}]`,
		"index.json":    `{"manifests": [{"annotations": {"io.containerd.image.name": "` + signedApp + `"}}]}`,
	} {
		withArchive("own.tar", member, content)
		wantBuildError(t, p, buildtest.Options{}, failure.Verification, "own.tar", signedApp)
		withArchive("own.tar", member, strings.Replace(content, signedApp, unsignedApp, 1))
		p.MustBuild()
	}
	withArchive("own.tar.lz4", "manifest.json", "[]")
	wantBuildError(t, p, buildtest.Options{}, failure.Input, "does not read lz4")
}

func TestRulesThatCannotVerifyAreRefused(t *testing.T) {
	t.Parallel()
	p, _ := signedProject(t)
	private, _, err := sign.GenerateKey(nil)
	p.Must(err)
	p.Must(os.WriteFile(filepath.Join(p.Dir, "vendor.key"), private, 0o600))
	p.Write("root.json", `{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1"}`)
	const keyless = `issuer: "https://id.example.com", identity: `
	for rule, want := range map[string]string{
		`{key: vendor.pub}`: "say which images",
		`{match: app}`:      "either key, or both",
		`{match: app, key: vendor.pub, identity: me}`:                  "either key, or both",
		`{match: app, identity: me}`:                                   "give the issuer",
		`{match: app, ` + keyless + `""}`:                              "give the signer's name",
		`{match: app, ` + keyless + `"*@example.com"}`:                 "write .* for any text",
		`{match: app, key: vendor.key}`:                                "this is a private key",
		`{match: app, key: "https://example.com/cosign.pub"}`:          "save the public key in a file",
		`{match: "*", ` + keyless + `me}], trustedRoot: [x`:            "trustedRoot",
		`{match: app, key: vendor.pub}, {match: app, key: vendor.pub}`: "already used",
	} {
		setRules(p, rule)
		_, err := p.Validate()
		expect.Error(t, err, failure.Input, want)
	}
	p.SetProfile(verifyHead + `images: {trustedRoot: "https://me:hunter2@example.com/root.json"}`)
	wantBuildError(t, p, buildtest.Options{}, failure.Input, "would put a secret")
	p.SetProfile(verifyHead + "images: {include: [" + signedApp + `], trustedRoot: root.json, verify: [{match: "quay.io/*", ` + keyless + "me}]}\n")
	wantBuildError(t, p, buildtest.Options{}, failure.Input, "images.trustedRoot", "lists no certificate authority")
}
