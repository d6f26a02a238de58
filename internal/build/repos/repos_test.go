package repos_test

import (
	"bytes"
	"crypto"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/google/rpmpack"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/build/repos"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

func stored(t *testing.T, address string, data []byte) (lock.Input, *store.Store) {
	t.Helper()
	blobs := ocitest.Must(store.Open(t.TempDir()))
	t.Cleanup(func() { _ = blobs.Close() })
	return lock.NewInput(address, ocitest.Must(blobs.Put(bytes.NewReader(data)))), blobs
}

// signedWithSHA1 returns the package old-1-1.noarch and the file of its key.
func signedWithSHA1(t *testing.T) ([]byte, *profile.Path) {
	t.Helper()
	config := &packet.Config{RSABits: 2048, NonDeterministicSignaturesViaNotation: new(false)}
	entity := ocitest.Must(openpgp.NewEntity("Vendor", "", "", config))
	pkg := ocitest.Must(rpmpack.NewRPM(rpmpack.RPMMetaData{Name: "old", Version: "1", Release: "1", Epoch: rpmpack.NoEpoch}))
	pkg.SetPGPSigner(func(data []byte) ([]byte, error) {
		key := entity.PrivateKey
		signature := packet.Signature{Version: 4, PubKeyAlgo: key.PubKeyAlgo, Hash: crypto.SHA1, CreationTime: key.CreationTime, IssuerKeyId: &key.KeyId}
		hash := crypto.SHA1.New()
		hash.Write(data)
		var out bytes.Buffer
		err := errors.Join(signature.Sign(hash, key, config), signature.Serialize(&out))
		return out.Bytes(), err
	})
	var data, public bytes.Buffer
	path := filepath.Join(t.TempDir(), "vendor.gpg")
	if err := errors.Join(pkg.Write(&data), entity.Serialize(&public), os.WriteFile(path, public.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return data.Bytes(), &profile.Path{Host: path}
}

func TestPackageIsHeldToItsDistributionAndItsPin(t *testing.T) {
	t.Parallel()
	data, key := signedWithSHA1(t)
	input, blobs := stored(t, "https://example.com/old.rpm", data)
	verify := func(system rke2.OS, name string) error {
		set := ocitest.Must(repos.For(&profile.RPM{OS: system, RKE2Key: key}, rke2.Version{}, rke2.AMD64, &lock.RPM{}, blobs))
		_, err := set.Verify(lock.Package{Name: name, Version: "1-1", Arch: "noarch", Repo: repos.RKE2, Input: input}, blobs)
		return err
	}
	if err := verify(rke2.EL8, "old"); err != nil {
		t.Errorf("el8 takes SHA-1, but: %v", err)
	}
	expect.Error(t, verify(rke2.EL9, "old"), rpm.ErrWeakDigest, "old.rpm")
	expect.Error(t, verify(rke2.EL10, "old"), rpm.ErrWeakDigest, "old.rpm")
	expect.Error(t, verify(rke2.EL8, "rke2-server"), failure.Verification, "holds old-1-1.noarch")
}

func TestOnlyRanchersKeyIsTakenFromItsKeyFile(t *testing.T) {
	t.Parallel()
	both := slices.Concat(realdata.Read(t, "rpm/rancher-public.key"), []byte("\n"), ocitest.Must(rpmrepo.NewKey("Another")).Public())
	input, blobs := stored(t, rke2.KeyURL, both)
	set, err := repos.For(&profile.RPM{OS: rke2.EL9}, rke2.Version{}, rke2.AMD64, &lock.RPM{Key: &input}, blobs)
	if err != nil {
		t.Fatal(err)
	}
	if got := set.Keys().Fingerprints(); !slices.Equal(got, []string{rke2.KeyFingerprint}) {
		t.Errorf("got %v", got)
	}
}
