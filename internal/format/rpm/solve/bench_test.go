//go:build linux

package solve

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/rpm"
)

// writeDistribution streams two versions of each name. As in a real distribution, most
// dependencies lead to a few basic libraries, and some are exact, virtual, rich or files.
func writeDistribution(w io.Writer, names int) {
	random := rand.New(rand.NewPCG(1, 2))
	fmt.Fprint(w, "<metadata>")
	for n := range 2 * names {
		i, version := n/2, 1+n%2
		evr := fmt.Sprintf(`epoch="0" ver="%d.%d" rel="1.el9"`, version, i%50)
		fmt.Fprintf(w, `<package><name>p%d</name><arch>x86_64</arch><version %s/><checksum type="sha256">%064x</checksum><description>%s</description>`+
			`<size package="1"/><location href="Packages/p%d-%d.rpm"/><format><rpm:provides><rpm:entry name="p%[1]d" flags="EQ" %[2]s/><rpm:entry name="virtual%[7]d"/>`,
			i, evr, n, strings.Repeat("Words about the package. ", 16), i, version, i/3)
		for symbol := range 12 {
			fmt.Fprintf(w, `<rpm:entry name="lib%d.so.1(V%d)(64bit)"/>`, i, symbol)
		}
		fmt.Fprint(w, "</rpm:provides><rpm:requires>")
		for range min(i, 16) {
			share := random.Float64()
			switch j := int(float64(i) * share * share * share); random.IntN(40) {
			case 0:
				fmt.Fprintf(w, `<rpm:entry name="p%d" flags="EQ" epoch="0" ver="%d.%d"/>`, j, version, j%50)
			case 1:
				fmt.Fprintf(w, `<rpm:entry name="(p%d if p%d)"/>`, j, j/2)
			case 2:
				fmt.Fprintf(w, `<rpm:entry name="virtual%d"/>`, j/3)
			case 3:
				fmt.Fprintf(w, `<rpm:entry name="/usr/bin/p%d"/>`, j)
			default:
				fmt.Fprintf(w, `<rpm:entry name="lib%d.so.1(V%d)(64bit)"/>`, j, random.IntN(12))
			}
		}
		fmt.Fprintf(w, `</rpm:requires><rpm:conflicts><rpm:entry name="p%d" flags="LT" epoch="0" ver="%d"/></rpm:conflicts><file>/usr/bin/p%d</file></format></package>`, i/2, version, i)
	}
	fmt.Fprint(w, "</metadata>")
}

func BenchmarkReadAndSolve50000(b *testing.B) {
	const names = 25_000
	file, sum := ocitest.Must(os.Create(filepath.Join(b.TempDir(), "primary.xml.gz"))), sha256.New()
	defer file.Close()
	packed := ocitest.Must(gzip.NewWriterLevel(io.MultiWriter(file, sum), gzip.BestSpeed))
	text := bufio.NewWriter(packed)
	writeDistribution(text, names)
	if err := errors.Join(text.Flush(), packed.Close()); err != nil {
		b.Fatal(err)
	}
	listed := rpm.MetadataFile{Location: "primary.xml.gz", Checksum: rpm.Checksum{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sum.Sum(nil))}}
	var goals []Goal
	for i := range 5 {
		goals = append(goals, Goal{Dependency: rpm.Dependency{Name: fmt.Sprint("p", names-1-i)}})
	}
	var solution Solution
	for b.Loop() {
		var packages []*rpm.Package
		ocitest.Must(file.Seek(0, io.SeekStart))
		if err := rpm.ReadPrimary(file, listed, func(pkg rpm.Package) error {
			packages = append(packages, &pkg)
			return nil
		}); err != nil {
			b.Fatal(err)
		}
		pool := NewPool("x86_64", packages, nil, nil)
		for range 2 { // once for each role
			solution = ocitest.Must(pool.Solve(goals, nil))
		}
	}
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(usage.Maxrss)/1024, "peak-MiB")
	b.ReportMetric(float64(len(solution.Install)), "chosen")
}
