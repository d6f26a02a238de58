//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/upstream"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

var peakMemory = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// BenchmarkServe has 50 clients pull one blob at once from a server that has just
// started, and hash it. Half take it whole, and half in two ranges.
// Both sizes are above the zstd window, which a smaller archive would not fill.
func BenchmarkServe(b *testing.B) {
	const clients = 50
	for _, size := range []int64{64 << 20, 256 << 20} {
		w := newWorkspace(b)
		if err := w.upstream.Release(upstream.Release{Tag: rke2Tag, Payload: size, Window: 32 << 20, Sets: []rke2.ImageSet{"core", "canal"}, Arches: []rke2.Arch{rke2.AMD64}}); err != nil {
			b.Fatal(err)
		}
		w.run(w.buildArgs(profileHead)...)
		for _, from := range []struct{ name, repo, tag string }{{"layout", "bundles/edge", "latest"}, {"archive", "rancher/rke2-runtime", "v1.34.3-rke2r1"}} {
			b.Run(fmt.Sprintf("%s/%dMiB", from.name, size>>20), func(b *testing.B) {
				var listening, listed time.Duration
				var peak float64
				for b.Loop() {
					b.StopTimer()
					began := time.Now()
					s := w.serve("out")
					listening = time.Since(began)
					if err := download(io.Discard, s.url+"/v2/_catalog", ""); err != nil {
						b.Fatal(err)
					}
					listed = time.Since(began)
					base := s.url + "/v2/" + from.repo
					d := largestLayer(b, base, from.tag)
					b.SetBytes(clients * d.Size)
					b.StartTimer()

					var group errgroup.Group
					for i := range int64(clients) {
						spans := []string{""}
						if cut := d.Size * i / clients; i%2 == 1 {
							spans = []string{fmt.Sprintf("bytes=0-%d", cut), fmt.Sprintf("bytes=%d-", cut+1)}
						}
						group.Go(func() error { return downloadChecked(base, d, spans) })
					}
					if err := group.Wait(); err != nil {
						b.Fatal(err)
					}
					status := ocitest.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.cmd.Process.Pid)))
					peak = max(peak, ocitest.Must(strconv.ParseFloat(string(peakMemory.FindSubmatch(status)[1]), 64)))
					s.stop(os.Interrupt)
				}
				b.ReportMetric(peak/1024, "peak-MiB")
				b.ReportMetric(listening.Seconds(), "s-to-listen")
				b.ReportMetric(listed.Seconds(), "s-to-list")
			})
		}
	}
}

func largestLayer(b *testing.B, base, reference string) (largest oci.Descriptor) {
	var text strings.Builder
	var document struct{ Manifests, Layers []oci.Descriptor }
	if err := download(&text, base+"/manifests/"+reference, ""); err != nil || json.Unmarshal([]byte(text.String()), &document) != nil {
		b.Fatalf("%v: %s", err, &text)
	}
	if document.Manifests != nil {
		return largestLayer(b, base, string(document.Manifests[0].Digest))
	}
	for _, d := range document.Layers {
		if d.Size > largest.Size {
			largest = d
		}
	}
	return largest
}

func downloadChecked(base string, d oci.Descriptor, spans []string) error {
	var got store.Hasher
	for _, span := range spans {
		if err := download(&got, base+"/blobs/"+string(d.Digest), span); err != nil {
			return err
		}
	}
	if got.Blob() != d.Blob() {
		return fmt.Errorf("the ranges %q give %v, not %v", spans, got.Blob(), d.Blob())
	}
	return nil
}

func download(into io.Writer, address, span string) error {
	request := ocitest.Must(http.NewRequest(http.MethodGet, address, nil))
	if span != "" {
		request.Header.Set("Range", span)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s: %s", address, response.Status)
	}
	_, err = io.Copy(into, response.Body)
	return err
}
