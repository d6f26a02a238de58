//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
)

var sampleRPMSpec = rpmrepo.Spec{
	Name: "sample", Epoch: 3, Version: "1.34.3~rke2r1", Release: "0.el9", Arch: "x86_64",
	Requires:  []string{"(base >= 1.0 or other < 2)", "/usr/bin/tool", "base >= 2:1.0-1"},
	Provides:  []string{"virtual = 4^git1"},
	Conflicts: []string{"rival <= 2"},
	Obsoletes: []string{"former < 1-2"},
	Files:     []rpmrepo.File{{Path: "/usr/bin/sample", Mode: 0o755, Body: []byte("sample\n")}},
}

func parseRPMKeys(t testing.TB, files ...[]byte) *rpm.Keyring {
	t.Helper()
	keys, err := rpm.ParseKeys(bytes.Join(files, nil))
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestRPMVerdictsMatchRpmkeys(t *testing.T) {
	tools := newRPMTools(t)
	rsa, eddsa, foreign := tools.newKey("RSA", "rsa2048"), tools.newKey("EdDSA", "ed25519"), tools.newKey("Foreign", "ed25519")
	subkey := tools.newSubkey(tools.newKey("Parent", "ed25519"), "rsa2048")
	keys := parseRPMKeys(t, rsa.Public, eddsa.Public, subkey.Public)
	// Importing our own armour shows that rpm reads it, subkeys included.
	db := tools.trusting(keys.Armored())

	unsigned := tools.build(sampleRPMSpec)
	headerOnly, whole := tools.sign(unsigned, rsa), tools.sign(unsigned, rsa, "--rpmv3")
	lastByte := func(pkg []byte) []byte { return append(bytes.Clone(pkg[:len(pkg)-1]), ^pkg[len(pkg)-1]) }
	license := func(pkg []byte) []byte { return bytes.Replace(pkg, []byte("Apache-2.0"), []byte("Apache-3.0"), 1) }
	sha1 := tools.sign(unsigned, rsa, "-D", "_gpg_digest_algo sha1")

	for _, test := range []struct {
		name string
		pkg  []byte
		// shows is in rpmkeys' report, as proof that the package is of this kind.
		shows  string
		signer string
		want   error
	}{
		{"header only", headerOnly, "Header V4 RSA/SHA256", rsa.Fingerprint, nil},
		{"header and payload", whole, "    V4 RSA/SHA256", rsa.Fingerprint, nil},
		{"SHA-512", tools.sign(unsigned, rsa, "-D", "_gpg_digest_algo sha512"), "RSA/SHA512", rsa.Fingerprint, nil},
		{"SHA-1", sha1, "RSA/SHA1", rsa.Fingerprint, nil},
		{"EdDSA", tools.sign(unsigned, eddsa), "Header V4 EdDSA", eddsa.Fingerprint, nil},
		{"EdDSA with payload", tools.sign(unsigned, eddsa, "--rpmv3"), "    V4 EdDSA", eddsa.Fingerprint, nil},
		{"subkey", tools.sign(unsigned, subkey), strings.ToLower(subkey.Signer[32:]), subkey.Fingerprint, nil},
		{"unsigned", unsigned, "NOTFOUND", "", rpm.ErrUnsigned},
		{"foreign key", tools.sign(unsigned, foreign), "NOKEY", "", &rpm.ForeignKeyError{KeyID: foreign.Signer[24:]}},
		{"changed payload, header only", lastByte(headerOnly), "Payload SHA256 digest: BAD", "", rpm.ErrAltered},
		{"changed payload", lastByte(whole), "BAD", "", rpm.ErrAltered},
		{"changed header, header only", license(headerOnly), "Header SHA256 digest: BAD", "", rpm.ErrAltered},
		{"changed header", license(whole), "BAD", "", rpm.ErrAltered},
		{"truncated", headerOnly[:len(headerOnly)-9], "BAD", "", rpm.ErrAltered},
		{"trailing byte", append(bytes.Clone(headerOnly), 0), "BAD", "", rpm.ErrAltered},
	} {
		accepted, report := db.accepts(test.pkg)
		if accepted != (test.want == nil) || !strings.Contains(report, test.shows) {
			t.Errorf("%s: rpmkeys accepted: %t, and should show %q:\n%s", test.name, accepted, test.shows, report)
		}
		got, err := rpm.VerifyPackage(bytes.NewReader(test.pkg), keys, rpm.Policy{AllowSHA1: true})
		foreignKey, _ := errors.AsType[*rpm.ForeignKeyError](err)
		if got.Signer != test.signer || !errors.Is(err, test.want) && !reflect.DeepEqual(error(foreignKey), test.want) {
			t.Errorf("%s: signer %q and error %v, want %q and %v", test.name, got.Signer, err, test.signer, test.want)
		}
		if err != nil && !strings.HasPrefix(err.Error(), tools.query(unsigned, "%{NEVRA}: ")) {
			t.Errorf("%s: %q does not name the package as rpm does", test.name, err)
		}
	}
	if _, err := rpm.VerifyPackage(bytes.NewReader(sha1), keys, rpm.Policy{}); !errors.Is(err, rpm.ErrWeakDigest) {
		t.Errorf("SHA-1 under EL9's policy: got %v", err)
	}
}

func TestRPMKeysAsGPGExportsThem(t *testing.T) {
	tools := newRPMTools(t)
	key := tools.newKey("Vendor", "ed25519")
	binary := parseRPMKeys(t, []byte(tools.gpg("--export")))
	if !bytes.Equal(binary.Armored(), parseRPMKeys(t, key.Public).Armored()) {
		t.Error("the binary export gives another keyring than the armoured one")
	}
	if _, err := rpm.ParseKeys([]byte(tools.gpg("--armor", "--export-secret-keys"))); err == nil || !strings.Contains(err.Error(), "private key") {
		t.Errorf("private key: got %v", err)
	}
	// gpg puts a colon before the certificate, so that nobody imports it by accident.
	revocation := bytes.Replace(tools.read(filepath.Join(tools.home, "openpgp-revocs.d", key.Fingerprint+".rev")), []byte(":-----"), []byte("-----"), 1)
	tools.gpg("--import", tools.write(t.TempDir(), "revocation.asc", revocation))
	if _, err := rpm.ParseKeys(tools.export(key.Fingerprint)); !errors.Is(err, rpm.ErrRevoked) {
		t.Errorf("revoked key: got %v", err)
	}
	if _, err := rpm.ParseKeys(slices.Concat(key.Public, revocation)); err == nil {
		t.Error("a key followed by its revocation certificate was accepted")
	}
}

// readRPMRepository checks a repository's metadata, and returns its packages by name.
func readRPMRepository(t *testing.T, tools *rpmTools, dir string, keys *rpm.Keyring) map[string]rpm.Package {
	t.Helper()
	index := tools.read(filepath.Join(dir, "repodata/repomd.xml"))
	if keys != nil {
		if err := keys.VerifyDetached(index, tools.read(filepath.Join(dir, "repodata/repomd.xml.asc"))); err != nil {
			t.Fatal(err)
		}
	}
	repomd, err := rpm.ParseRepomd(index)
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]rpm.Package{}
	if err := rpm.ReadPrimary(bytes.NewReader(tools.read(filepath.Join(dir, repomd.Primary.Location))), repomd.Primary, func(pkg rpm.Package) error {
		packages[pkg.Name] = pkg
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return packages
}

func TestRPMMetadataFromCreaterepoMatchesTheSignedHeader(t *testing.T) {
	tools := newRPMTools(t)
	key := tools.newSubkey(tools.newKey("Vendor", "ed25519"), "ed25519")
	keys := parseRPMKeys(t, key.Public)
	pkg := tools.sign(tools.build(sampleRPMSpec), key)
	verified, err := rpm.VerifyPackage(bytes.NewReader(pkg), keys, rpm.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(verified.Package.Requires), fmt.Sprint(sampleRPMSpec.Requires); got != want {
		t.Errorf("the header requires %s, want %s", got, want)
	}
	for compression, checksum := range map[string]string{"gz": "sha256", "xz": "sha512", "bz2": "sha384"} {
		dir := tools.repository([][]byte{pkg}, &key, "--general-compress-type", compression, "--checksum", checksum)
		listed := readRPMRepository(t, tools, dir, keys)["sample"]
		if err := listed.Checksum.Verify(bytes.NewReader(tools.read(filepath.Join(dir, listed.Location)))); err != nil {
			t.Error(err)
		}
		want := verified.Package
		want.Location, want.Size = "sample-1.34.3~rke2r1-0.el9.x86_64.rpm", int64(len(pkg))
		want.Checksum = rpm.Checksum{Algorithm: checksum, Hex: listed.Checksum.Hex}
		if !reflect.DeepEqual(listed, want) {
			t.Errorf("%s: the repository lists\n%+v\nwant\n%+v", compression, listed, want)
		}
	}
}

func TestRPMMetadataVerdictsMatchGPG(t *testing.T) {
	tools := newRPMTools(t)
	key := tools.newKey("Vendor", "ed25519")
	keys := parseRPMKeys(t, key.Public)
	const index = "<repomd>\n</repomd>\n"
	dir := t.TempDir()
	signature := filepath.Join(dir, "signature")
	for _, form := range []string{"--armor", "--no-armor", "--textmode"} {
		tools.gpg(form, "--output", signature, "--detach-sign", tools.write(dir, "repomd.xml", []byte(index)))
		for _, content := range []string{index, index + "<!---->", strings.ReplaceAll(index, "\n", "\r\n")} {
			theirs := tools.command("gpg", "--batch", "--verify", signature, tools.write(dir, "repomd.xml", []byte(content))).Run()
			ours := keys.VerifyDetached([]byte(content), tools.read(signature))
			if (ours == nil) != (theirs == nil) || content == index && ours != nil {
				t.Errorf("%s over %q: we say %v, gpg says %v", form, content, ours, theirs)
			}
		}
	}
}

func TestRPMVersionOrderMatchesRPM(t *testing.T) {
	tools := newRPMTools(t)
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"0", "1", "2", "01", "10", "99999999999999999999", "a", "b", "Z", "rc", ".", ".", "_", "+", "~", "^"}
	more := func(s string) string {
		for range 1 + random.IntN(3) {
			s += pieces[random.IntN(len(pieces))]
		}
		return s
	}
	var pairs []string
	for range 20000 {
		// Only versions that start alike reach the harder rules.
		stem := []string{"", more(""), more("1:"), more("") + "-"}[random.IntN(4)]
		pair := [2]string{more(stem), more(stem)}
		for i := range pair {
			if random.IntN(4) == 0 && !strings.Contains(stem, "-") {
				pair[i] = more(pair[i] + "-")
			}
		}
		pairs = append(pairs, pair[0]+" "+pair[1])
	}
	file := tools.write(t.TempDir(), "pairs", []byte(strings.Join(pairs, "\n")))
	orders := strings.Fields(tools.run("rpm", "--eval",
		`%{lua: for line in io.lines("`+file+`") do print(rpm.vercmp(line:match("([^ ]+) ([^ ]+)")) .. " ") end}`))
	if len(orders) != len(pairs) {
		t.Fatalf("rpm compared %d of %d pairs", len(orders), len(pairs))
	}
	for i, pair := range pairs {
		left, right, _ := strings.Cut(pair, " ")
		a, errA := rpm.ParseEVR(left)
		b, errB := rpm.ParseEVR(right)
		if got := fmt.Sprint(a.Compare(b)); got != orders[i] || errA != nil || errB != nil {
			t.Fatalf("%s: got %s (%v, %v), rpm says %s", pair, got, errA, errB, orders[i])
		}
	}
}

func TestRPMStandInIsAcceptedByRpmkeysAndDNF(t *testing.T) {
	tools := newRPMTools(t)
	key, err := rpmrepo.NewKey("Vendor")
	if err != nil {
		t.Fatal(err)
	}
	db := tools.trusting(key.Public())
	var packages [][]byte
	for _, spec := range []rpmrepo.Spec{
		sampleRPMSpec,
		{Name: "base", Epoch: 2, Version: "1.0"},
		{Name: "unneeded"},
		{Name: "tool", Files: []rpmrepo.File{
			{Path: "/usr/bin/tool", Mode: fs.ModeSymlink, Body: []byte("sample")},
			{Path: "/var/lib/tool", Mode: fs.ModeDir | 0o750},
		}},
	} {
		pkg, err := rpmrepo.Build(spec, key)
		if err != nil {
			t.Fatal(err)
		}
		if accepted, report := db.accepts(pkg); !accepted {
			t.Errorf("rpmkeys refuses %s:\n%s", spec.Name, report)
		}
		packages = append(packages, pkg)
	}
	files, err := rpmrepo.Repository(packages, key)
	if err != nil {
		t.Fatal(err)
	}
	dir, root := t.TempDir(), t.TempDir()
	for name, data := range files {
		tools.write(dir, name, data)
	}
	ours, theirs := readRPMRepository(t, tools, dir, nil), readRPMRepository(t, tools, tools.repository(packages, nil), nil)
	if !reflect.DeepEqual(ours, theirs) {
		t.Errorf("the stand-in lists\n%+v\nbut createrepo_c lists\n%+v", ours, theirs)
	}

	config := tools.write(t.TempDir(), "dnf.conf", fmt.Appendf(nil,
		"[main]\nreposdir=\nplugins=0\n[standin]\nname=standin\nbaseurl=file://%s\ngpgcheck=1\nrepo_gpgcheck=1\ngpgkey=file://%s\n",
		dir, tools.write(dir, "public.key", key.Public())))
	install := []string{need(t, "dnf"), "-y", "--config", config, "--installroot", root, "--releasever", "9", "--forcearch", "x86_64", "install", "sample"}
	if os.Geteuid() != 0 {
		install = append([]string{"unshare", "--map-root-user"}, install...)
		if err := tools.command("unshare", "--map-root-user", "true").Run(); err != nil {
			lacking(t, "dnf installs only as root or in a user namespace")
		}
	}
	report := tools.run(install[0], install[1:]...)
	if !strings.Contains(report, "Install  3 Packages") {
		t.Errorf("dnf should install sample, base and tool:\n%s", report)
	}
	if got := tools.read(filepath.Join(root, "usr/bin/tool")); string(got) != "sample\n" {
		t.Errorf("the installed link leads to %q", got)
	}
}

func TestRPMVerdictsMatchRpmkeysOnRealPackages(t *testing.T) {
	files, err := filepath.Glob(realdata.Path(t, "rpm/*/*.rpm"))
	if err != nil {
		t.Fatal(err)
	}
	tools := newRPMTools(t)
	for keyFile, want := range map[string]int{
		"centos/RPM-GPG-KEY-CentOS-6":            1,
		"centos/RPM-GPG-KEY-CentOS-7":            2,
		"rpm-upstream/rpm.org-rsa-2048-test.pub": 2,
		"rancher-public.key":                     0,
	} {
		keys := parseRPMKeys(t, realdata.Read(t, "rpm/"+keyFile))
		db := tools.trusting(keys.Armored())
		passed := 0
		for _, file := range files {
			pkg := tools.read(file)
			changed := append(bytes.Clone(pkg[:len(pkg)-1]), ^pkg[len(pkg)-1])
			for _, data := range [][]byte{pkg, changed} {
				accepted, report := db.accepts(data)
				got, err := rpm.VerifyPackage(bytes.NewReader(data), keys, rpm.Policy{})
				if accepted != (err == nil) {
					t.Errorf("%s with %s: we say %v, rpmkeys says\n%s", file, keyFile, err, report)
				}
				if err == nil {
					passed++
					ours := got.Package.NEVRA() + "\n" + strings.Join(got.Package.Files, "\n") + "\n"
					if theirs := tools.query(pkg, "%{NEVRA}\n[%{FILENAMES}\n]"); ours != theirs {
						t.Errorf("%s: we read\n%s\nrpm reads\n%s", file, ours, theirs)
					}
				}
			}
		}
		if passed != want {
			t.Errorf("%s verifies %d packages, want %d", keyFile, passed, want)
		}
	}
}

// No signature covers these bytes, but a package that rpm refuses is of no use at the site.
func TestRPMDamageBeforeTheSignedHeaderIsJudgedAsByRpmkeys(t *testing.T) {
	tools := newRPMTools(t)
	key := tools.newKey("Vendor", "ed25519")
	keys, db := parseRPMKeys(t, key.Public), tools.trusting(key.Public)
	pkg := tools.sign(tools.build(sampleRPMSpec), key)
	const lead, entry = 96, 16
	endOfIndex := lead + entry + entry*int(pkg[lead+11])
	for i := range endOfIndex {
		changed := bytes.Clone(pkg)
		changed[i] ^= 1
		_, err := rpm.VerifyPackage(bytes.NewReader(changed), keys, rpm.Policy{})
		if accepted, report := db.accepts(changed); accepted != (err == nil) {
			t.Errorf("byte %d: we say %v, rpmkeys says\n%s", i, err, report)
		}
	}
}
