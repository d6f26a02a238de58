package rpm_test

import (
	"bytes"
	"crypto"
	"crypto/rsa"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/google/rpmpack"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
)

const sampleNEVRA = "sample-3:1.34.3~rke2r1-0.el9.x86_64"

var sample = rpmrepo.Spec{
	Name: "sample", Epoch: 3, Version: "1.34.3~rke2r1", Release: "0.el9", Arch: "x86_64",
	Requires:  []string{"base >= 2:1.0-1", "(a > 1 or b)", "rpmlib(RichDependencies) <= 4.12.0-1"},
	Provides:  []string{"virtual"},
	Conflicts: []string{"rival <= 2"},
	Obsoletes: []string{"former < 1"},
	Files:     []rpmrepo.File{{Path: "/usr/bin/sample", Body: []byte("sample\n")}},
}

func verify(pkg []byte) (rpm.Verified, error) {
	return rpm.VerifyPackage(bytes.NewReader(pkg), trusted, rpm.Policy{})
}

const leadSize = 96

// mainHeader returns where the signed header starts.
func mainHeader(pkg []byte) int {
	entries, size := binary.BigEndian.Uint32(pkg[leadSize+8:]), binary.BigEndian.Uint32(pkg[leadSize+12:])
	return int(leadSize+16+16*entries+size+7) &^ 7
}

// without hides entries of the header at offset by giving them an unknown tag.
func without(pkg []byte, offset int, tags ...uint32) []byte {
	pkg = bytes.Clone(pkg)
	for i := range int(binary.BigEndian.Uint32(pkg[offset+8:])) {
		if entry := pkg[offset+16+16*i:]; slices.Contains(tags, binary.BigEndian.Uint32(entry)) {
			binary.BigEndian.PutUint32(entry, 9999)
		}
	}
	return pkg
}

// Tags of the signature header.
const headerSignature, headerDigest, wholeSignature = 268, 273, 1002

func TestAVerifiedPackageIsDescribedFromItsHeader(t *testing.T) {
	t.Parallel()
	got, err := verify(must(rpmrepo.Build(sample, vendor)))
	if err != nil || got.Signer != vendor.Fingerprint() {
		t.Fatalf("signer %s, %v", got.Signer, err)
	}
	p := got.Package
	const want = sampleNEVRA + " Apache-2.0 [sample = 3:1.34.3~rke2r1-0.el9 virtual] [base >= 2:1.0-1 (a > 1 or b)] [rival <= 2] [former < 1] [/usr/bin/sample]\n"
	if got := fmt.Sprintln(p.NEVRA(), p.License, p.Provides, p.Requires, p.Conflicts, p.Obsoletes, p.Files); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestUnsignedAndForeignPackagesFailByName(t *testing.T) {
	t.Parallel()
	_, err := verify(must(rpmrepo.Build(sample, nil)))
	wantError(t, "unsigned", err, rpm.ErrUnsigned, sampleNEVRA)
	wantError(t, "unsigned", err, failure.Verification, "rpmsign")

	_, err = verify(must(rpmrepo.Build(sample, stranger)))
	wantError(t, "foreign", err, failure.Verification, sampleNEVRA)
	if foreign, ok := errors.AsType[*rpm.ForeignKeyError](err); !ok || foreign.KeyID != stranger.Fingerprint()[24:] {
		t.Errorf("foreign: got %v", err)
	}
}

func TestEverySignedByteIsProtected(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("verifies a signature for every byte of a package")
	}
	both := must(rpmrepo.Build(sample, vendor))
	// Without the header's plain digest, only a signature can notice a change.
	for name, pkg := range map[string][]byte{
		"header only":        without(both, leadSize, headerDigest, wholeSignature),
		"header and payload": without(both, leadSize, headerDigest, headerSignature),
	} {
		if _, err := verify(pkg); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		start := mainHeader(pkg)
		for i := start; i < len(pkg); i++ {
			changed := bytes.Clone(pkg)
			changed[i] ^= 1 << (i % 8)
			if _, err := verify(changed); !errors.Is(err, failure.Verification) {
				t.Fatalf("%s: byte %d changed: got %v", name, i, err)
			}
		}
		for i := range pkg {
			if _, err := verify(pkg[:i]); !errors.Is(err, rpm.ErrAltered) {
				t.Fatalf("%s: cut at %d: got %v", name, i, err)
			}
		}
		_, err := verify(append(pkg, 0))
		wantError(t, name+" with a trailing byte", err, rpm.ErrAltered, sampleNEVRA)
	}
}

// signV3 writes the old signature format that no current library makes.
func signV3(key *packet.PrivateKey, digest crypto.Hash, data []byte) ([]byte, error) {
	typeAndTime := []byte{0, 0x60, 0, 0, 0}
	sum := digest.New()
	sum.Write(slices.Concat(data, typeAndTime))
	value, err := rsa.SignPKCS1v15(nil, key.PrivateKey.(*rsa.PrivateKey), digest, sum.Sum(nil))
	id := map[crypto.Hash]byte{crypto.MD5: 1, crypto.SHA1: 2, crypto.SHA256: 8}[digest]
	body := slices.Concat([]byte{3, 5}, typeAndTime, key.Fingerprint[12:], []byte{1, id}, sum.Sum(nil)[:2],
		binary.BigEndian.AppendUint16(nil, uint16(8*len(value))), value)
	return written((&packet.OpaquePacket{Tag: 2, Contents: body}).Serialize), err
}

func TestOldSignaturesAreJudgedByTheirDigest(t *testing.T) {
	t.Parallel()
	entity := must(openpgp.NewEntity("Old", "", "", &packet.Config{RSABits: 1024}))
	keys := must(rpm.ParseKeys(written(entity.Serialize)))
	for _, test := range []struct {
		digest crypto.Hash
		policy rpm.Policy
		want   error
	}{
		{crypto.SHA256, rpm.Policy{}, nil},
		{crypto.SHA1, rpm.Policy{AllowSHA1: true}, nil},
		{crypto.SHA1, rpm.Policy{}, rpm.ErrWeakDigest},
		{crypto.MD5, rpm.Policy{AllowSHA1: true}, rpm.ErrWeakDigest},
	} {
		pkg := must(rpmpack.NewRPM(rpmpack.RPMMetaData{Name: "old", Version: "1", Release: "1"}))
		pkg.SetPGPSigner(func(data []byte) ([]byte, error) { return signV3(entity.PrivateKey, test.digest, data) })
		if _, err := rpm.VerifyPackage(bytes.NewReader(written(pkg.Write)), keys, test.policy); !errors.Is(err, test.want) {
			t.Errorf("%s under %+v: got %v, want %v", test.digest, test.policy, err, test.want)
		}
	}
}

func TestAPayloadWithNoDigestNeedsItsOwnSignature(t *testing.T) {
	t.Parallel()
	entity := must(openpgp.NewEntity("Old", "", "", longAgo))
	keys := must(rpm.ParseKeys(written(entity.Serialize)))
	const payloadDigest = 5092
	builder := must(rpmpack.NewRPM(rpmpack.RPMMetaData{Name: "old", Version: "1", Release: "1"}))
	builder.SetPGPSigner(func(data []byte) ([]byte, error) {
		return written(func(w io.Writer) error {
			return openpgp.DetachSign(w, entity, bytes.NewReader(without(data, 0, payloadDigest)), longAgo)
		}), nil
	})
	pkg := written(builder.Write)
	start := mainHeader(pkg)
	pkg = without(without(pkg, start, payloadDigest), leadSize, headerDigest)

	for want, data := range map[error][]byte{
		nil:             pkg,
		rpm.ErrAltered:  append(bytes.Clone(pkg), 0),
		rpm.ErrUnsigned: without(pkg, leadSize, wholeSignature),
	} {
		if _, err := rpm.VerifyPackage(bytes.NewReader(data), keys, rpm.Policy{}); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAnOversizeHeaderIsRefusedUnread(t *testing.T) {
	t.Parallel()
	pkg := must(rpmrepo.Build(sample, vendor))
	start := mainHeader(pkg)
	for _, header := range []int{leadSize, start} {
		for _, field := range []int{8, 12} {
			claim := bytes.Clone(pkg[:header+16])
			claim[header+field] = 0x7f
			_, err := verify(claim)
			wantError(t, "oversize", err, rpm.ErrAltered, "past the limits")
		}
	}
	_, err := verify([]byte("<html>Not found</html>"))
	wantError(t, "web page", err, rpm.ErrAltered, "does not begin as an RPM")
}

func TestAFailedReadIsNotCalledTampering(t *testing.T) {
	t.Parallel()
	pkg := must(rpmrepo.Build(sample, vendor))
	cut := errors.New("disk failed")
	for _, at := range []int{10, 200, len(pkg) - 5} {
		_, err := rpm.VerifyPackage(io.MultiReader(bytes.NewReader(pkg[:at]), iotest.ErrReader(cut)), trusted, rpm.Policy{})
		if !errors.Is(err, cut) || errors.Is(err, failure.Verification) {
			t.Errorf("at %d: got %v", at, err)
		}
	}
}

func FuzzVerifyPackage(f *testing.F) {
	pkg := must(rpmrepo.Build(sample, vendor))
	want := must(verify(pkg))
	f.Add(pkg)
	f.Add(without(pkg, leadSize, headerDigest, wholeSignature))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = rpm.ReadHeader(bytes.NewReader(data))
		if got, err := verify(data); !errors.Is(err, failure.Verification) && !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

// The bytes allocated should be the same at each size.
func BenchmarkVerifyPackage(b *testing.B) {
	for _, mebibytes := range []int{1, 64} {
		body := must(io.ReadAll(io.LimitReader(rand.NewChaCha8([32]byte{}), int64(mebibytes<<20))))
		pkg := must(rpmrepo.Build(rpmrepo.Spec{Name: "large", Files: []rpmrepo.File{{Path: "/large", Body: body}}}, vendor))
		b.Run(fmt.Sprint(mebibytes, "MiB"), func(b *testing.B) {
			b.SetBytes(int64(len(pkg)))
			b.ReportAllocs()
			for b.Loop() {
				must(rpm.VerifyPackage(iotest.HalfReader(bytes.NewReader(pkg)), trusted, rpm.Policy{}))
			}
		})
	}
}
