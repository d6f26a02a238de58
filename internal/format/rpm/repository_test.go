package rpm_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/dev/standin/rpmrepo"
	"github.com/bundler/bundler/internal/format/rpm"
	"github.com/bundler/bundler/pkg/store"
)

func listed(data []byte, file rpm.MetadataFile) (packages []rpm.Package, err error) {
	err = rpm.ReadPrimary(bytes.NewReader(data), file, func(pkg rpm.Package) error {
		packages = append(packages, pkg)
		return nil
	})
	return packages, err
}

func TestARepositoryLeadsFromItsSignatureToAVerifiedPackage(t *testing.T) {
	t.Parallel()
	pkg := must(rpmrepo.Build(sample, vendor))
	files := must(rpmrepo.Repository([][]byte{pkg}, vendor))
	if err := trusted.VerifyDetached(files["repodata/repomd.xml"], files["repodata/repomd.xml.asc"]); err != nil {
		t.Fatal(err)
	}
	primary := must(rpm.ParseRepomd(files["repodata/repomd.xml"])).Primary
	got := must(listed(files[primary.Location], primary))

	want := must(verify(pkg)).Package
	want.Location, want.Size = "sample-1.34.3~rke2r1-0.el9.x86_64.rpm", int64(len(pkg))
	want.Checksum = rpm.Checksum{Algorithm: "sha256", Hex: store.BlobOf(pkg).Digest.Hex()}
	if !reflect.DeepEqual(got, []rpm.Package{want}) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	if digest, ok := want.Checksum.Digest(); !ok || digest != store.BlobOf(files[want.Location]).Digest {
		t.Errorf("digest %s, %t", digest, ok)
	}
}

func TestPrimaryMetadataMustBeTheListedFile(t *testing.T) {
	t.Parallel()
	files := must(rpmrepo.Repository([][]byte{must(rpmrepo.Build(sample, nil))}, nil))
	primary := must(rpm.ParseRepomd(files["repodata/repomd.xml"])).Primary
	data := files[primary.Location]
	step := 1
	if testing.Short() {
		step = 50
	}
	for i := 0; i < len(data); i += step {
		changed := bytes.Clone(data)
		changed[i]++
		_, err := listed(changed, primary)
		wantError(t, "changed", err, failure.Verification, primary.Location+": checksum mismatch")
	}
	_, err := listed(data[:100], primary)
	wantError(t, "short", err, failure.Verification, "ends after 100 of")
	_, err = listed(append(bytes.Clone(data), 0), primary)
	wantError(t, "long", err, failure.Verification, "longer than")

	primary.Size = 0
	stop := errors.New("stop")
	if _, err := listed(data, primary); err != nil {
		t.Errorf("no size listed: %v", err)
	}
	if err := rpm.ReadPrimary(bytes.NewReader(data), primary, func(rpm.Package) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("stopped: got %v", err)
	}
}

func TestChecksumsOfEachType(t *testing.T) {
	t.Parallel()
	const sha1 = "a9993e364706816aba3e25717850c26c9cd0d89d"
	for _, sum := range []rpm.Checksum{
		{Algorithm: "sha", Hex: sha1},
		{Algorithm: "sha1", Hex: sha1},
		{Algorithm: "sha256", Hex: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
		{Algorithm: "sha512", Hex: "ddaf35a193617abacc417349ae20413112e6fa4e89a97ea20a9eeee64b55d39a" +
			"2192992a274fc1a836ba3c23a3feebbd454d4423643ce80e2a9ac94fa54ca49f"},
	} {
		if err := sum.Verify(strings.NewReader("abc")); err != nil {
			t.Error(err)
		}
		wantError(t, sum.Algorithm, sum.Verify(strings.NewReader("abd")), failure.Verification, sum.Hex)
		if _, ok := sum.Digest(); ok != (sum.Algorithm == "sha256") {
			t.Errorf("%s is a store digest: %t", sum.Algorithm, ok)
		}
	}
}

func repomd(location, algorithm string) string {
	return fmt.Sprintf(`<repomd><data type="primary"><location href="%s"/><checksum type="%s">%040X</checksum></data></repomd>`,
		location, algorithm, 0xabc)
}

func TestLocationsStayInsideTheRepository(t *testing.T) {
	t.Parallel()
	for _, location := range []string{
		"", ".", "..", "../x", "a/../../x", "/x", "//host/x", "https://host/x", "file:/x", `..\x`, "%2e%2e/x", "%2e%2e/%/x", "x?y", "x#y", "x&#10;",
	} {
		_, err := rpm.ParseRepomd([]byte(repomd(location, "sha")))
		wantError(t, location, err, failure.Input, "not a file inside the repository")
	}
	for location, want := range map[string]string{"./a//b.gz": "a/b.gz", "a-1:2+b~c^d%.rpm": "a-1:2+b~c^d%.rpm"} {
		if got, err := rpm.ParseRepomd([]byte("\uFEFF" + repomd(location, "sha"))); err != nil || got.Primary.Location != want {
			t.Errorf("%s: got %+v, %v", location, got, err)
		}
	}
}

func TestABadIndexNamesItsFault(t *testing.T) {
	t.Parallel()
	for text, index := range map[string]string{
		"not a repository index": "<html></html>",
		"lists no primary":       "<repomd/>",
		`"md5" is not accepted`:  repomd("x", "md5"),
		"not a sha256 checksum":  repomd("x", "sha256"),
		"limit of 4 MiB":         strings.Repeat(" ", 5<<20),
	} {
		_, err := rpm.ParseRepomd([]byte(index))
		wantError(t, text, err, failure.Input, text)
	}
}

func TestRealMetadataIsRead(t *testing.T) {
	t.Parallel()
	read := func(name string) []byte { return realdata.Read(t, "repodata/signed-sha1/repodata/"+name) }
	keys := must(rpm.ParseKeys(read("repomd.xml.key.asc")))
	if err := keys.VerifyDetached(read("repomd.xml"), read("repomd.xml.asc")); err != nil {
		t.Error(err)
	}
	wantError(t, "edited", keys.VerifyDetached(append(read("repomd.xml"), ' '), read("repomd.xml.asc")), rpm.ErrAltered, "")
	for _, dir := range []string{"signed-sha1", "sha256"} {
		primary := must(rpm.ParseRepomd(realdata.Read(t, "repodata/"+dir+"/repodata/repomd.xml"))).Primary
		got, err := listed(realdata.Read(t, "repodata/"+dir+"/"+primary.Location), primary)
		if err != nil || len(got) == 0 || got[0].NEVRA() != "filesystem-2.4.44-1.fc16.i686" {
			t.Errorf("%s: got %+v, %v", dir, got, err)
		}
	}
}

func FuzzParseRepomd(f *testing.F) {
	f.Add(repomd("repodata/primary.xml.gz", "sha1"))
	f.Fuzz(func(t *testing.T, index string) {
		if got, err := rpm.ParseRepomd([]byte(index)); err == nil && !fs.ValidPath(got.Primary.Location) {
			t.Errorf("accepted %q", got.Primary.Location)
		}
	})
}
