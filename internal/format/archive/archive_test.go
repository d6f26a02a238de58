package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/archive"
	"github.com/bundler/bundler/pkg/layout"
	"github.com/bundler/bundler/pkg/store"
)

type member struct {
	tar.Header
	body string
}

func file(name, body string) member {
	return member{tar.Header{Name: name, Typeflag: tar.TypeReg, Mode: 0o600, Size: int64(len(body))}, body}
}

func special(kind byte, name, target string) member {
	return member{Header: tar.Header{Name: name, Typeflag: kind, Linkname: target}}
}

func pack(t testing.TB, members ...member) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, m := range members {
		if err := w.WriteHeader(&m.Header); err != nil {
			t.Fatal(err)
		}
		ocitest.Must(io.WriteString(w, m.body))
	}
	// A header that promises more than its body leaves the archive cut short, as some tests want.
	_ = w.Close()
	return out.Bytes()
}

func compress(t *testing.T, suffix string, data []byte, options ...zstd.EOption) []byte {
	t.Helper()
	var out bytes.Buffer
	var w io.WriteCloser
	switch suffix {
	case ".gz":
		w = gzip.NewWriter(&out)
	case ".xz":
		w = ocitest.Must(xz.NewWriter(&out))
	case ".zst":
		w = ocitest.Must(zstd.NewWriter(&out, append(options, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))...))
	default:
		return data
	}
	ocitest.Must(w.Write(data))
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestListDropsOwnersAndAllButTheExecuteBit(t *testing.T) {
	t.Parallel()
	program := file("./bin/tool", "code")
	program.Mode, program.Uid = 0o4770, 1001
	data := pack(t, special(tar.TypeDir, "./", ""), special(tar.TypeDir, "./bin/", ""), program, file("LICENSE", "text"),
		special(tar.TypeSymlink, "bin/soft", "./tool"), special(tar.TypeLink, "sbin/hard", "./bin/tool"))
	want := []layout.Entry{
		layout.NewFile("bin/tool", 0o755, store.BlobOf([]byte("code"))),
		layout.NewFile("LICENSE", 0o644, store.BlobOf([]byte("text"))),
		{Path: "bin/soft", Type: layout.Symlink, Link: "tool"},
		{Path: "sbin/hard", Type: layout.Symlink, Link: "../bin/tool"},
	}
	for _, suffix := range []string{"", ".gz", ".xz", ".zst"} {
		got, err := archive.List(bytes.NewReader(compress(t, suffix, data)), "a.tar"+suffix)
		if err != nil || !slices.EqualFunc(got, want, func(p archive.Program, e layout.Entry) bool { return p.Entry == e }) {
			t.Errorf("%q: got %v, %v", suffix, got, err)
		}
	}
}

func TestListRefusesWhatCouldLeaveItsFolder(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		members []member
		want    string
	}{
		"parent":             {[]member{file("../x", "")}, "outside"},
		"hidden parent":      {[]member{file("a/../../x", "")}, "outside"},
		"absolute":           {[]member{file("/etc/x", "")}, "outside"},
		"absolute symlink":   {[]member{special(tar.TypeSymlink, "a", "/etc")}, "outside"},
		"climbing symlink":   {[]member{special(tar.TypeSymlink, "a/b", "../../x")}, "outside"},
		"climbing hard link": {[]member{special(tar.TypeLink, "a/b", "../x")}, "outside"},
		"absolute hard link": {[]member{special(tar.TypeLink, "a", "/etc/x")}, "outside"},
		"through a symlink":  {[]member{special(tar.TypeSymlink, "a", "."), special(tar.TypeSymlink, "a/b", "..")}, "both need /a"},
		"device":             {[]member{special(tar.TypeChar, "a", "")}, "device"},
		"duplicate":          {[]member{file("a", "1"), file("./a", "2")}, "twice"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := archive.List(bytes.NewReader(pack(t, c.members...)), "a.tar")
			wantError(t, err, c.want)
		})
	}
}

func TestLimitsAreAppliedBeforeContentIsRead(t *testing.T) {
	t.Parallel()
	ignore := func(*tar.Header, io.Reader) error { return nil }
	two := pack(t, file("a", "12345"), file("b", "12345"))
	if err := archive.Walk(bytes.NewReader(two), archive.Limits{Members: 2, Bytes: 10}, ignore); err != nil {
		t.Errorf("at the limits: %v", err)
	}
	wantError(t, archive.Walk(bytes.NewReader(two), archive.Limits{Members: 1, Bytes: 10}, ignore), "limit of 1")
	wantError(t, archive.Walk(bytes.NewReader(two), archive.Limits{Members: 2, Bytes: 9}, ignore), "limit of 9")

	huge := file("a", "")
	huge.Size = archive.Programs.Bytes + 1
	_, err := archive.List(bytes.NewReader(pack(t, huge)), "a.tar")
	wantError(t, err, "limit of 4")
}

func TestDamageAfterTheLastMemberIsNoticed(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{".gz", ".zst"} {
		data := compress(t, suffix, append(pack(t, file("manifest.json", "[]")), make([]byte, 1<<20)...))
		data = data[:len(data)-2]
		_, err := archive.List(bytes.NewReader(data), "a.tar"+suffix)
		wantError(t, err, "unexpected EOF")
		_, err = archive.ScanImages(bytes.NewReader(data), "a.tar"+suffix, 32<<20)
		wantError(t, err, "unexpected EOF")
	}
}

func TestMemberComesFromATarOrAZip(t *testing.T) {
	t.Parallel()
	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	if err := w.AddFS(fstest.MapFS{"README": {}, "linux/helm": {Data: []byte("code")}}); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for name, data := range map[string][]byte{
		"helm.zip": zipped.Bytes(),
		"helm.ZIP": zipped.Bytes(),
		"helm.tgz": compress(t, ".gz", pack(t, file("README", ""), file("./linux/helm", "code"))),
	} {
		var got []byte
		take := func(member string) error {
			return archive.Member(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), name, member, func(r io.Reader) (err error) {
				got, err = io.ReadAll(r)
				return err
			})
		}
		if err := take("./linux/helm"); err != nil || string(got) != "code" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		wantError(t, take("helm"), `did you mean "linux/helm"`)
		wantError(t, take("other"), "README, linux/helm")
	}
}

func TestMemberThatIsAmbiguousOrALinkIsRefused(t *testing.T) {
	t.Parallel()
	for want, data := range map[string][]byte{
		"appears twice":     pack(t, file("helm", "old"), file("helm", "new")),
		`a link to "helm3"`: pack(t, file("helm3", "code"), special(tar.TypeSymlink, "helm", "helm3")),
	} {
		err := archive.Member(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), "a.tar", "helm", func(io.Reader) error { return nil })
		wantError(t, err, want)
	}
}

const manifest = `[{"Config":"c.json","RepoTags":["rancher/pause:3.6"],"Layers":["l/layer.tar"]}]`

func TestScanImagesAcceptsTheWindowThatUpstreamUses(t *testing.T) {
	t.Parallel()
	data := pack(t, file("manifest.json", manifest), file("c.json", `{"architecture":"arm64"}`), file("l/layer.tar", strings.Repeat("x", 1<<20)))
	scanned, err := archive.ScanImages(bytes.NewReader(compress(t, ".zst", data, zstd.WithWindowSize(32<<20))), "a.tar.zst", 32<<20)
	images := scanned.Images
	if err != nil || len(images) != 1 || images[0].Architecture != "arm64" || !slices.Equal(images[0].RepoTags, []string{"rancher/pause:3.6"}) {
		t.Errorf("got %v, %v", images, err)
	}
}

func TestScanImagesReportsAMemberStoredUnderAnotherSpelling(t *testing.T) {
	t.Parallel()
	for want, names := range map[string][3]string{
		"":              {"manifest.json", "c.json", "l/layer.tar"},
		"manifest.json": {"./manifest.json", "./c.json", "./l/layer.tar"},
		"l/layer.tar":   {"manifest.json", "c.json", "./l/layer.tar"},
	} {
		data := pack(t, file(names[0], manifest), file(names[1], "{}"), file(names[2], "x"))
		scanned, err := archive.ScanImages(bytes.NewReader(data), "a.tar", 32<<20)
		images := scanned.Images
		if err != nil || len(images) != 1 || images[0].Misspelt != want {
			t.Errorf("%v: got %v, %v; want %q misspelt", names, images, err, want)
		}
	}
}

func TestScanImagesRefusesWhatRKE2CouldNotImport(t *testing.T) {
	t.Parallel()
	config, layer := file("c.json", "{}"), file("l/layer.tar", strings.Repeat("x", 1<<20))
	whole := pack(t, file("manifest.json", manifest), config, layer)
	for title, c := range map[string]struct {
		name string
		data []byte
		want string
	}{
		"gzip named tar":        {"a.tar", compress(t, ".gz", whole), "not a whole tar"},
		"gzip named zstd":       {"a.tar.zst", compress(t, ".gz", whole), "not compressed with zstd"},
		"tar named gzip":        {"a.tar.gz", whole, "not compressed as its name says"},
		"wide window":           {"a.tar.zst", compress(t, ".zst", whole, zstd.WithWindowSize(64<<20)), "window is above the 32"},
		"cut short":             {"a.tar", whole[:len(whole)/2], "not a whole tar"},
		"no layer":              {"a.tar", pack(t, file("manifest.json", manifest), config), `lacks its blob "l/layer.tar"`},
		"no config":             {"a.tar", pack(t, file("manifest.json", manifest), layer), `lacks its blob "c.json"`},
		"directory for a layer": {"a.tar", pack(t, file("manifest.json", manifest), config, special(tar.TypeDir, "l/layer.tar/", "")), "lacks its blob"},
		"pure OCI layout":       {"a.tar", pack(t, file("index.json", "{}"), file("oci-layout", "{}")), "no manifest.json"},
		"empty OCI index":       {"a.tar", pack(t, file("manifest.json", manifest), config, layer, file("oci-layout", "{}"), file("index.json", `{"manifests":[]}`)), "would import nothing"},
		"broken manifest":       {"a.tar", pack(t, file("manifest.json", "[{")), "manifest.json: "},
	} {
		t.Run(title, func(t *testing.T) {
			_, err := archive.ScanImages(bytes.NewReader(c.data), c.name, 32<<20)
			wantError(t, err, c.want)
		})
	}
}
