package rpm

import (
	"bytes"
	"compress/gzip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/pkg/store"
)

const plainPrimary = `<metadata xmlns:rpm="x">
<package><name>a</name><arch>src</arch></package>
<package type="rpm">
  <name>lib+</name><arch>noarch</arch><version epoch="1" ver="2" rel="3"/>
  <checksum type="sha" pkgid="YES">a9993e364706816aba3e25717850c26c9cd0d89d</checksum>
  <size package="7"/><location href="l/lib.rpm"/>
  <format>
    <rpm:license>A &amp; B</rpm:license>
    <rpm:requires><rpm:entry name="(b &gt; 1 if c)"/><rpm:entry name="d" flags="GE" epoch="0" ver="4"/></rpm:requires>
    <rpm:recommends><rpm:entry name="weak"/></rpm:recommends>
    <file type="dir">/etc/lib</file>
  </format>
</package>
</metadata>
`

var plainPackages = []Package{{
	Name: "lib+", EVR: EVR{1, "2", "3"}, Arch: "noarch", Location: "l/lib.rpm", Size: 7, License: "A & B",
	Checksum: Checksum{"sha", "a9993e364706816aba3e25717850c26c9cd0d89d"},
	Requires: []Dependency{{Name: "(b > 1 if c)"}, {Name: "d", Op: Greater | Equal, EVR: &EVR{Version: "4"}}},
	Weak:     Weak{Recommends: []Dependency{{Name: "weak"}}},
	Files:    []string{"/etc/lib"},
}}

func pack(t testing.TB, suffix, text string) ([]byte, MetadataFile) {
	t.Helper()
	var packed bytes.Buffer
	var w io.WriteCloser
	var err error
	switch suffix {
	case ".gz":
		w = gzip.NewWriter(&packed)
	case ".zst":
		w, err = zstd.NewWriter(&packed)
	case ".xz":
		w, err = xz.NewWriter(&packed)
	default:
		packed.WriteString(text)
	}
	if err == nil && w != nil {
		_, err = io.WriteString(w, text)
		err = errors.Join(err, w.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	blob := store.BlobOf(packed.Bytes())
	return packed.Bytes(), MetadataFile{"primary.xml" + suffix, blob.Size, Checksum{"sha256", blob.Digest.Hex()}}
}

func readAll(r io.Reader, file MetadataFile) (packages []Package, err error) {
	err = ReadPrimary(r, file, func(pkg Package) error {
		packages = append(packages, pkg)
		return nil
	})
	return packages, err
}

func TestPrimaryReadsTheSameInEveryCompressionAndSpelling(t *testing.T) {
	t.Parallel()
	spelling := strings.NewReplacer(
		"<metadata ", "\uFEFF<?xml version=\"1.0\"?><!-- it's <b> --><metadata ",
		"\n", "\r\n", "rpm:", "r:", "lib+", " li<!-- > -->&#98;&#x2B; ", "A &amp; B", "<![CDATA[A & B]]>", "&gt;", ">",
		`epoch="1" ver="2" rel="3"/>`, "rel = '3'\tver='2' epoch='1' ></version >",
		"<size ", "<new><name>other</name></new><size archive='1' ",
	)
	for _, suffix := range []string{"", ".gz", ".zst", ".xz"} {
		for _, text := range []string{plainPrimary, spelling.Replace(plainPrimary)} {
			data, file := pack(t, suffix, text)
			if got, err := readAll(iotest.OneByteReader(bytes.NewReader(data)), file); err != nil || !reflect.DeepEqual(got, plainPackages) {
				t.Errorf("%q: got %+v, %v from\n%s", suffix, got, err, text)
			}
		}
	}
}

func TestBadPrimaryNamesItsFault(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("reads inputs as large as the limits")
	}
	for _, test := range []struct{ old, changed, want string }{
		{plainPrimary, "", "not primary metadata"},
		{"metadata", "filelists", "not primary metadata"},
		{"<metadata", "<!DOCTYPE a><metadata", "DOCTYPE"},
		{"</metadata>", "", "ends inside <metadata>"},
		{"</metadata>", "</metadata><metadata/>", "follows </metadata>"},
		{"</format>", "</form>", "closes no open element"},
		{"l/lib.rpm", "../lib.rpm", `package 2 ("lib+"): location "../lib.rpm"`},
		{"lib+", "../lib", "not a valid name"},
		{`type="sha"`, `type="md5"`, "not accepted"},
		{`"GE"`, `"XX"`, `flags="XX"`},
		{`epoch="1"`, `epoch="-1"`, `epoch="-1"`},
		{`"7"`, `"-7"`, "size"},
		{`"7"`, `7`, "not quoted"},
		{`name="d"`, ``, "has no name"},
		{"&amp;", "&nbsp;", "unknown XML entity"},
		{"<format>", strings.Repeat("<a>", 40), "limit of 32"},
		{"A &amp; B", strings.Repeat("A", 5<<20), "limit of 4 MiB"},
		{"<format>", "<format>" + strings.Repeat("<file/>", maxListLength+1), "limit of 1048576 entries"},
	} {
		data, file := pack(t, "", strings.ReplaceAll(plainPrimary, test.old, test.changed))
		if _, err := readAll(bytes.NewReader(data), file); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
	}
}

func TestPrimaryCannotUnpackPastItsLimit(t *testing.T) {
	t.Parallel()
	data, file := pack(t, ".zst", "<metadata>"+strings.Repeat("<a/>", 1<<19)+"</metadata>")
	err := readPrimary(bytes.NewReader(data), file, 1<<20, nil)
	if !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}

// FuzzPrimary holds the scanner to encoding/xml: both must find the same elements.
func FuzzPrimary(f *testing.F) {
	f.Add(plainPrimary)
	f.Add(`<?a ?><a b='>'><!-- <c> --><![CDATA[<d>]]><e/></a>`)
	f.Fuzz(func(t *testing.T, text string) {
		_ = parsePrimary(strings.NewReader(text), func(Package) bool { return true })

		var want, got int
		for decoder := xml.NewDecoder(strings.NewReader(text)); ; {
			token, err := decoder.Token()
			if errors.Is(err, io.EOF) {
				break
			}
			if _, directive := token.(xml.Directive); err != nil || directive {
				return
			}
			if _, start := token.(xml.StartElement); start {
				want++
			}
		}
		scanner := newXMLScanner(strings.NewReader(text))
		for scanner.err == nil {
			if scanner.step() {
				got++
			}
		}
		if want <= maxXMLDepth && (got != want || !errors.Is(scanner.err, io.EOF)) {
			t.Errorf("found %d elements and %v, want %d", got, scanner.err, want)
		}
	})
}

// largePrimary has 50,000 packages, each with 60 dependencies and 5 files.
func largePrimary() string {
	var text strings.Builder
	text.WriteString("<metadata>\n")
	for i := range 50000 {
		fmt.Fprintf(&text, `<package type="rpm">
  <name>package%[1]d</name>
  <arch>x86_64</arch>
  <version epoch="0" ver="1.%[1]d" rel="1.el9"/>
  <checksum type="sha256" pkgid="YES">%[2]s</checksum>
  <description>%[3]s</description>
  <size package="%[1]d" installed="1" archive="1"/>
  <location href="Packages/p/package%[1]d-1.%[1]d-1.el9.x86_64.rpm"/>
  <format>
    <rpm:license>MIT</rpm:license>
    <rpm:provides>
`, i, store.BlobOf(fmt.Append(nil, i)).Digest.Hex(), strings.Repeat("Some words about it. ", 30))
		for j := range 20 {
			fmt.Fprintf(&text, "      <rpm:entry name=\"lib%d.so.%d()(64bit)\" flags=\"EQ\" epoch=\"0\" ver=\"1.%[1]d\" rel=\"1.el9\"/>\n", i, j)
		}
		text.WriteString("    </rpm:provides>\n    <rpm:requires>\n")
		for j := range 40 {
			fmt.Fprintf(&text, "      <rpm:entry name=\"lib%d.so.%d()(64bit)\"/>\n", i*j*7919%5000, j%20)
		}
		text.WriteString("    </rpm:requires>\n")
		for j := range 5 {
			fmt.Fprintf(&text, "    <file>/usr/bin/program%d-%d</file>\n", i, j)
		}
		text.WriteString("  </format>\n</package>\n")
	}
	text.WriteString("</metadata>\n")
	return text.String()
}

// Speeds are of unpacked bytes. kept-MiB is what holding every package costs.
func BenchmarkReadPrimary(b *testing.B) {
	for _, suffix := range []string{".gz", ".zst"} {
		b.Run(suffix, func(b *testing.B) {
			text := largePrimary()
			b.SetBytes(int64(len(text)))
			data, file := pack(b, suffix, text)
			var packages []Package
			for b.Loop() {
				var err error
				if packages, err = readAll(bytes.NewReader(data), file); err != nil || len(packages) != 50000 {
					b.Fatal(len(packages), err)
				}
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapAlloc>>20), "kept-MiB")
			runtime.KeepAlive(packages)
		})
	}
	b.Run("encoding-xml-tokens-only", func(b *testing.B) {
		text := largePrimary()
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			decoder := xml.NewDecoder(strings.NewReader(text))
			for err := error(nil); err == nil; {
				_, err = decoder.RawToken()
			}
		}
	})
}
