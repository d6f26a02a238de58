//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/registry"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/images"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

var cosignFormats = map[string]string{"new": "--new-bundle-format=true", "old": "--new-bundle-format=false"}

// vendor publishes images in a real registry, and has a key pair from cosign, whose public half is vendor.pub.
type vendor struct {
	*workspace
	host, private, public string
	source                *images.Registry
}

func newVendor(t *testing.T) vendor {
	t.Helper()
	v := vendor{workspace: newWorkspace(t), host: startRegistry(t), source: images.Start(t)}
	v.private, v.public = cosignKeyPair(t, "")
	v.write("vendor.pub", string(ocitest.Must(os.ReadFile(v.public))))
	return v
}

// publish returns the reference of an image for three platforms, by tag.
func (v vendor) publish(repository string) string {
	v.t.Helper()
	v.source.Publish("vendor.test/"+repository+":v1", images.Spec{Arches: []string{"amd64", "arm64", "s390x"}, Attestation: true, LayerSize: 64 << 10})
	ref := v.host + "/" + repository + ":v1"
	run(v.t, "crane", "copy", strings.TrimPrefix(v.source.URL, "http://")+"/vendor.test/"+repository+":v1", ref)
	return ref
}

// transplant attaches the signatures of one image to another in the same repository.
func (v vendor) transplant(from, to string) {
	v.t.Helper()
	ctx, client := v.t.Context(), registry.New(ocitest.Must(fetch.New(nil, fetch.Options{})), registry.Options{})
	signed, other := client.Direct(ocitest.Must(imageref.Parse(from))), client.Direct(ocitest.Must(imageref.Parse(to)))
	old, subject := ocitest.Must(signed.Resolve(ctx)), ocitest.Must(other.Resolve(ctx))
	for _, claim := range ocitest.Must(oci.FindClaims(ctx, signed, old)) {
		if claim.Legacy {
			run(v.t, "crane", "copy", strings.TrimSuffix(from, "v1")+oci.LegacyTag(old.Digest), strings.TrimSuffix(to, "v1")+oci.LegacyTag(subject.Digest))
		} else {
			check(v.t, other.Attach(ctx, ocitest.Must(claim.Alone(ocitest.Must(claim.Read(ctx, signed)), subject))))
		}
	}
}

// args builds a bundle of refs under one rule, with no earlier lock.
func (v vendor) args(rule string, refs ...string) []string {
	v.t.Helper()
	check(v.t, os.RemoveAll(v.path("edge.lock")))
	return v.buildArgs(profileHead + fmt.Sprintf("images:\n  include: [%s]\n  verify: [{match: %q, %s\n", strings.Join(refs, ", "), v.host+"/*", rule))
}

const byVendor = "key: vendor.pub}]"

func TestOurVerdictOnAPublishersSignatureIsCosigns(t *testing.T) {
	v := newVendor(t)
	stranger, _ := cosignKeyPair(t, "")
	for format, flag := range cosignFormats {
		refs := map[string]string{}
		for _, kind := range []string{"good", "missing", "foreign", "transplanted"} {
			refs[kind] = v.publish(format + "/" + kind)
		}
		cosignSign(t, v.private, "", refs["good"], flag)
		cosignSign(t, stranger, "", refs["foreign"], flag)
		v.transplant(refs["good"], refs["transplanted"])

		for kind, reason := range map[string]string{"good": "", "missing": "it has no signature", "foreign": "does not match key", "transplanted": "is for other content"} {
			if err := cosignVerify(t, v.public, refs[kind]); (err == nil) != (reason == "") {
				t.Fatalf("cosign on the %s signature in the %s format: %v", kind, format, err)
			}
			if reason == "" {
				v.run(v.args(byVendor, refs[kind])...)
			} else {
				v.refuses(v.args(byVendor, refs["good"], refs[kind]), refs[kind], reason)
			}
		}
		v.refuses(v.args(byVendor, refs["missing"], refs["foreign"], refs["transplanted"]), refs["missing"], refs["foreign"], refs["transplanted"])

		cosignOffline(t, "attest", v.private, "", flag, "--type", "https://example.com/scan", "--predicate", saveSigningFile(t, []byte(`{"clean":false}`)), refs["missing"])
		v.refuses(v.args(byVendor, refs["missing"]), refs["missing"], "it has no signature")
	}
}

// verifiedProvenance has cosign verify the provenance of ref, and returns the statement.
func verifiedProvenance(t *testing.T, public, ref string) string {
	t.Helper()
	var envelope struct{ Payload []byte }
	said := output(t, cosignCommand(t, "", "verify-attestation", "--type", "slsaprovenance1", "--key", public, "--insecure-ignore-tlog", ref))
	check(t, json.Unmarshal([]byte(said), &envelope))
	return string(envelope.Payload)
}

func TestCosignAcceptsTheEvidenceAtTheSite(t *testing.T) {
	v := newVendor(t)
	var refs []string
	for format, flag := range cosignFormats {
		ref := v.publish("team/" + format)
		cosignSign(t, v.private, "", ref, flag)
		refs = append(refs, ref)
	}
	args := v.args(byVendor, refs...)
	v.run(args...)
	digest := v.digest("out")
	for _, ref := range refs {
		// A signature that is added later changes nothing, even for a build with an empty cache.
		later, _ := cosignKeyPair(t, "")
		cosignSign(t, later, "", ref, cosignFormats["old"])
	}
	for _, more := range [][]string{{"--offline"}, {"--cache-dir", t.TempDir()}} {
		v.run(slices.Concat(args, more, []string{"--locked", "-o", "again"})...)
		if again := v.digest("again"); again != digest {
			t.Errorf("with %s the digest is %s, not %s", more, again, digest)
		}
	}

	v.run("export", "out", "-o", "edge.tar")
	v.shell("bundler import - site --key edge.pub < edge.tar")
	site, served := startRegistry(t), v.serve("site", "--key", "edge.pub").host
	for range 2 {
		v.run("push", "--images", "site", site+"/images", "--key", "edge.pub")
		v.run("push", "site", site+"/edge:v1")
	}
	for format := range cosignFormats {
		for _, place := range []string{site + "/images", served} {
			check(t, cosignVerify(t, v.public, place+"/team/"+format+":v1"))
		}
	}
	v.run("pull", site+"/edge:v1", "pulled", "--key", "edge.pub")
	v.run("push", "pulled", site+"/pulled:v1")
	profile := store.BlobOf(ocitest.Must(os.ReadFile(v.path("edge.yaml")))).Digest
	for _, ref := range []string{site + "/edge:v1", site + "/pulled:v1", served + "/bundles/edge"} {
		statement := verifiedProvenance(t, v.path("edge.pub"), ref)
		for _, want := range []string{profile.Hex(), "oci://" + refs[0], "rke2.linux-amd64.tar.gz", `"bundler":"` + strings.Fields(v.run("version"))[1]} {
			if !strings.Contains(statement, want) {
				t.Errorf("the provenance of %s lacks %s:\n%s", ref, want, statement)
			}
		}
	}
}

func TestWithoutItsOtherPlatformsASignedImageVerifiesOnlyWhereItsIndexIsTaken(t *testing.T) {
	v := newVendor(t)
	ref := v.publish("team/app")
	cosignSign(t, v.private, "", ref)
	v.run(v.args("allPlatforms: false, "+byVendor, ref)...)
	check(t, cosignVerify(t, v.public, v.serve("out", "--key", "edge.pub").host+"/team/app:v1"))
	if _, said := v.pushImages(startRegistry(t)); !strings.Contains(said, "the publisher's signature of "+ref) {
		t.Errorf("the push does not say that the signature is lost:\n%s", said)
	}
}

func TestSignaturesFollowDeltasAndStayOutOfPatches(t *testing.T) {
	v := newVendor(t)
	first, second := v.publish("team/first"), v.publish("team/second")
	cosignSign(t, v.private, "", first)
	cosignSign(t, v.private, "", second, cosignFormats["old"])
	const later = "v1.34.4+rke2r1"
	program := make([]byte, 1<<20)
	ocitest.Must(rand.NewChaCha8([32]byte{}).Read(program))
	for _, tag := range []string{rke2Tag, later} {
		check(t, v.upstream.Release(upstream.Release{Tag: tag, Program: slices.Concat(program, []byte(tag))}))
	}
	v.run(append(v.args(byVendor, first), "-o", "old")...)
	v.shell("cp edge.lock old.lock")
	args := v.args(byVendor, first, second)
	v.shell("sed -i 's/" + rke2Tag + "/" + later + "/' edge.yaml")
	v.run(append(args, "-o", "new")...)

	for _, since := range []string{"old", "old.lock"} {
		site := since + "-site"
		v.run("import", "old", site, "--key", "edge.pub")
		v.run("export", "new", "--since", since, "-o", "delta.tar")
		v.run("import", "delta.tar", site, "--key", "edge.pub")
		host := startRegistry(t)
		v.run("push", "--images", site, host)
		check(t, cosignVerify(t, v.public, host+"/team/first:v1"))
		check(t, cosignVerify(t, v.public, host+"/team/second:v1"))
	}

	// Of the new image's three layers of 64 KiB, the patch has just the one for amd64. Of attestations, it has the provenance.
	v.sbom("new", "sbom", "--attach", "--key", "edge.key")
	v.run("export", "new", "--since", "old", "--patch", "-o", "patch.tar")
	if size := v.size("patch.tar"); size > 192<<10 {
		t.Errorf("the patch has %d bytes", size)
	}
	if said := v.run("inspect", "patch.tar"); !strings.Contains(said, " 1 provenance statement\n") || strings.Contains(said, "SBOM") {
		t.Errorf("the patch holds:\n%s", said)
	}
	if said := v.run("verify", "patch.tar", "--base", "old", "--key", "edge.pub"); strings.Contains(said, "not checked") {
		t.Errorf("verify says:\n%s", said)
	}
	v.write("token", "a-token-for-tests\n")
	for _, file := range []string{"old", "patch.tar"} {
		v.run("apply", file, "--key", "edge.pub", "--root", "node", "--role", "server", "--arch", "amd64", "--token-file", "token")
	}
	if status := v.run("status", "--root", "node", "--json", "--check"); !strings.Contains(status, v.digest("new")) {
		t.Errorf("the node has %s", status)
	}
}

func TestCosignsAttestationsSurviveEveryCopy(t *testing.T) {
	w, first, second := newWorkspace(t), startRegistry(t)+"/edge:v1", startRegistry(t)+"/edge:v1"
	w.run(append(w.buildArgs(profileHead), "--push", first)...)
	scanner, public := cosignKeyPair(t, "")
	for format, flag := range cosignFormats {
		cosignOffline(t, "attest", scanner, "", flag, "--type", "https://example.com/"+format, "--predicate", saveSigningFile(t, []byte(`{"clean":true}`)), first)
	}
	w.run("pull", first, "pulled", "--key", "edge.pub")
	w.run("export", "pulled", "-o", "edge.tar")
	w.run("import", "edge.tar", "site", "--key", "edge.pub")
	w.run("push", "site", second)
	for format, flag := range cosignFormats {
		output(t, cosignCommand(t, "", "verify-attestation", flag, "--type", "https://example.com/"+format, "--key", public, "--insecure-ignore-tlog", second))
	}
	for _, place := range []string{"edge.tar", "site", second} {
		w.refuses([]string{"verify", place, "--key", public}, "signed only by other keys")
	}
}

func TestKeylessSignaturesAgainstATestAuthority(t *testing.T) {
	const issuer, signer = "https://id.example.com", "release@vendor.example.com"
	v, ours, theirs := newVendor(t), startAuthority(t), startAuthority(t)
	const rule = `issuer: "` + issuer + `", identity: 'release@vendor\.example\.com'}]` + "\n  trustedRoot: root.json"
	for format, flag := range cosignFormats {
		for _, withLog := range []bool{true, false} {
			if format == "new" && !withLog {
				continue // cosign takes a timestamp for its new format only through a signing config
			}
			v.write("root.json", ours.trustedRoot(withLog))
			publish := func(kind string) string {
				return v.publish(fmt.Sprintf("%s/%t/%s", format, withLog, kind))
			}
			good := publish("good")
			ours.cosign("sign", issuer, signer, withLog, flag, good)
			args := v.args(rule, good)
			v.run(args...)
			if lock := string(ocitest.Must(os.ReadFile(v.path("edge.lock")))); !strings.Contains(lock, signer) || !strings.Contains(lock, "trustedRoot:") {
				t.Errorf("the lock does not record the signer and the root:\n%s", lock)
			}
			v.run(append(args, "--locked", "--offline")...)

			v.write("carried.json", v.run("inspect", "out", "--trusted-root"))
			verify := []string{"verify", flag, "--trusted-root", v.path("carried.json"), "--certificate-identity", signer, "--certificate-oidc-issuer", issuer, "--insecure-ignore-sct"}
			if !withLog {
				verify = append(verify, "--insecure-ignore-tlog", "--use-signed-timestamps")
			}
			output(t, cosignCommand(t, "", append(verify, v.serve("out", "--key", "edge.pub").host+strings.TrimPrefix(good, v.host))...))

			v.write("root.json", theirs.trustedRoot(withLog))
			v.rejects(append(args, "--locked"), "root.json as it is now")
			v.refuses(args, good)
			if !withLog {
				// A root that has a log takes no signature that is not in it.
				v.write("root.json", ours.trustedRoot(true))
				v.refuses(args, good)
				continue
			}
			v.write("root.json", ours.trustedRoot(true))
			bad := []string{publish("lookalike"), publish("issuer"), publish("transplanted"), publish("keyed"), publish("attested")}
			ours.cosign("sign", issuer, "pre"+signer+".attacker.example", true, flag, bad[0])
			ours.cosign("sign", "https://other.example.com", signer, true, flag, bad[1])
			v.transplant(good, bad[2])
			cosignSign(t, v.private, "", bad[3], flag)
			ours.cosign("attest", issuer, signer, true, flag, "--type", "https://example.com/scan", "--predicate", saveSigningFile(t, []byte(`{}`)), bad[4])
			v.refuses(v.args(rule, bad...), append(bad, "expected SAN value", "expected issuer value", "has no certificate")...)
		}
	}
}
