package slot

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"os"
	"slices"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/dev/updatetest"
	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/node/encryption"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func newPolicySigner() *pcrpolicy.Signer {
	return ocitest.Must(pcrpolicy.NewSigner(ocitest.Must(rsa.GenerateKey(rand.Reader, 2048))))
}

func claimsKey(signer *pcrpolicy.Signer) func(*version) {
	return func(v *version) { v.Config.Encryption = &bootspec.Encryption{PolicyKey: signer.Key().PEM()} }
}

func (p *publisher) withPolicy(signer *pcrpolicy.Signer) func(*version) {
	return func(v *version) {
		claimsKey(signer)(v)
		parts := uki.Parts{Stub: fakeos.Stub(rke2.AMD64, 257), Kernel: []byte("the kernel"), Initrd: []byte("initrd"), Version: "6.1", Root: updatetest.RootOf(p.t, v.Root)}
		v.Image = ocitest.Must(uki.BuildWithPolicy(parts, signer.Sign))
	}
}

// encrypt makes the running root an encrypted one, and gives the node a data partition that trusts only signer's key.
func (g *guest) encrypt(signer *pcrpolicy.Signer) {
	g.write(bootspec.MountsFile, string(ocitest.Must(json.Marshal(bootspec.Mounts{Encryption: g.running.Config.Encryption}))))
	var booted bootspec.Booted
	must(g.t, json.Unmarshal([]byte(g.read(bootspec.BootedFile)), &booted))
	booted.Devices[bootspec.Data] = "/dev/data"
	g.write(bootspec.BootedFile, string(ocitest.Must(json.Marshal(booted))))

	header, key, err := luks.New("data", 512)
	must(g.t, err)
	slot := ocitest.Must(header.AddSlot(key, ocitest.Must(luks.ForSecret([]byte("sealed")))))
	must(g.t, header.AddToken("bundler-tpm2", []string{slot}, map[string]string{"policyKey": signer.Key().PEM()}))
	partition := ocitest.Must(os.Create(g.dir + "/dev/data"))
	defer partition.Close()
	must(g.t, header.Commit(unsynced{partition}))
}

func TestAnUpdateThatCouldNotUnlockIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	p, own, other := newPublisher(t), newPolicySigner(), newPolicySigner()
	plain, sound := p.build("v1.34.3"), p.build("v1.34.3", p.withPolicy(own))
	foreign := p.build("v1.34.3", p.withPolicy(other))
	changed := p.build("v1.34.3", p.withPolicy(own), func(v *version) { v.Image = bytes.Replace(v.Image, []byte("the kernel"), []byte("our kernel"), 1) })

	refuses := func(g *guest, v *version, kind error, reason string, changes ...func(*Options)) {
		t.Helper()
		before := g.state()
		_, err := g.tryUpgrade(v.update, changes...)
		if expect.Error(t, err, kind, reason, "the node is unchanged"); g.state() != before {
			t.Errorf("refusing with %q changed the node", reason)
		}
	}
	refuses(p.flash(t, plain), sound, failure.Input, "needs a reflash")

	g := p.flash(t, p.build("v1.34.3", p.withPolicy(own)))
	g.encrypt(own)
	refuses(g, plain, failure.Input, "the update lacks os.encrypt")
	refuses(g, p.build("v1.34.3", claimsKey(own)), failure.Verification, "has no signed TPM policy")
	refuses(g, changed, failure.Verification, "that matches its content")
	refuses(g, p.build("v1.34.3", p.withPolicy(other), claimsKey(own)), failure.Verification, "has no signature of the key "+own.Key().ID())
	refuses(g, foreign, failure.Input, "pass --new-policy-key")
	refuses(g, foreign, failure.Input, "pass --new-policy-key", func(o *Options) { o.DryRun = true })
	refuses(g, foreign, failure.Input, "needs the node's own TPM", func(o *Options) { o.NewPolicyKey = true })
	g.write(encryption.StrandedFile, "there is no TPM")
	refuses(g, sound, failure.Input, "no update can pass its trial, since there is no TPM")
	must(t, os.Remove(g.dir+encryption.StrandedFile))

	g.upgrade(sound)
	if status := g.status().Encryption; status == nil || !slices.Equal(status.PolicyKeys, []string{own.Key().ID()}) || status.RecoveryKey {
		t.Errorf("the status is %+v", status)
	}
}

func TestNoSwitchLeadsToARootWhosePolicyKeyIsGone(t *testing.T) {
	t.Parallel()
	p, own, other := newPublisher(t), newPolicySigner(), newPolicySigner()
	g := p.flash(t, p.build("v1.34.3", p.withPolicy(own)))
	g.encrypt(own)
	g.upgrade(p.build("v1.34.3", p.withPolicy(own)), stageOnly)
	g.encrypt(other)
	_, err := Activate(t.Context(), g.Options)
	expect.Error(t, err, failure.Input, "could not open the data partition")
	g.encrypt(own)
	ocitest.Must(Activate(t.Context(), g.Options))

	g.write(bootspec.MountsFile, "{}")
	g.boot()
	g.encrypt(other)
	_, err = Rollback(t.Context(), g.Options)
	expect.Error(t, err, failure.Input, "cannot go back", "could not open the data partition")
	g.encrypt(own)
	if plan := ocitest.Must(Rollback(t.Context(), g.Options)); plan.State != Pending {
		t.Errorf("the plan is %+v", plan)
	}
}
