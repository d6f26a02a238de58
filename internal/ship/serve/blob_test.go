package serve

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/store"
)

const payload = 5*blockSize + 17

func TestRangesAreRightFromEveryKindOfPlace(t *testing.T) {
	if testing.Short() {
		t.Skip("it requests many ranges")
	}
	t.Parallel()
	built := withApp(t, payload)
	for name, test := range map[string]struct {
		repo, tag string
		prepare   func(*testing.T) served
		slow      bool
	}{
		"a layer":  {"team/app", "v1", func(t *testing.T) served { return start(t, built) }, false},
		"unpacked": {runtimeRepo, runtimeTag, func(t *testing.T) served { return start(t, built) }, false},
		"no scratch space": {runtimeRepo, runtimeTag, func(t *testing.T) served {
			return startIn(t, filepath.Join(t.TempDir(), "absent"), built)
		}, true},
		"scratch space that takes no writes": {runtimeRepo, runtimeTag, func(t *testing.T) served {
			s := start(t, built)
			_ = s.scratch.file.Close()
			s.scratch.file = ocitest.Must(os.Open(os.DevNull))
			return s
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			s := test.prepare(t)
			path, d := s.layer(test.repo, test.tag)
			whole := start(t, built).get(path).body
			if store.BlobOf(whole) != d.Blob() || d.Size < payload {
				t.Fatalf("got %v for %v", store.BlobOf(whole), d)
			}
			size, random := len(whole), rand.New(rand.NewPCG(1, 2))
			spans := map[string][]byte{"": whole, "bytes=0-": whole, "bytes=-5": whole[size-5:], "bytes=0-0,5-9": whole, "bytes=65535-99999999": whole[65535:]}
			for range 20 {
				from := random.IntN(size)
				to := from + random.IntN(size-from)
				spans[fmt.Sprintf("bytes=%d-%d", from, to)] = whole[from : to+1]
			}
			var clients sync.WaitGroup
			for span, want := range spans {
				clients.Go(func() {
					a := s.do(http.MethodGet, path, "Range", span)
					if partial := a.status == http.StatusPartialContent; a.cut != nil || !bytes.Equal(a.body, want) || len(want) < size && !partial {
						t.Errorf("%q gives %d with %d bytes, want %d: %v", span, a.status, len(a.body), len(want), a.cut)
					}
				})
			}
			clients.Wait()
			past := s.do(http.MethodGet, path, "Range", fmt.Sprintf("bytes=%d-", size))
			s.wantRefusal(past, http.StatusRequestedRangeNotSatisfiable, "RANGE_INVALID")
			if got := past.header.Get("Content-Range"); got != fmt.Sprintf("bytes */%d", size) {
				t.Errorf("a range past the end has the Content-Range %q", got)
			}
			if s.log.has("--scratch-dir") != test.slow || s.log.has("not serving") {
				t.Errorf("the log is %s", s.log.text)
			}
		})
	}
}

func TestScratchSpaceIsUsedOnDemandAndHasNoName(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a bundle")
	}
	t.Parallel()
	dir := t.TempDir()
	s := startIn(t, dir, withApp(t, payload))
	s.get("/v2/_catalog")
	before := ocitest.Must(s.scratch.file.Stat()).Size()
	path, d := s.layer(runtimeRepo, runtimeTag)
	s.get(path)
	if after, names := ocitest.Must(s.scratch.file.Stat()).Size(), ocitest.Must(os.ReadDir(dir)); before != 0 || after < d.Size || len(names) > 0 {
		t.Errorf("it grew from %d to %d bytes, and its folder holds %v", before, after, names)
	}
}

func TestDamageIsNeverAWholeAnswer(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	built := withApp(t, payload)
	path, d := start(t, built).layer("team/app", "v1")
	file, across := oci.BlobPath(built.Dir, d.Digest), fmt.Sprintf("bytes=10-%d", d.Size-10)
	sound := ocitest.Must(os.ReadFile(file))
	for _, checked := range []bool{false, true} {
		for _, span := range []string{"", "bytes=0-", across} {
			s := start(t, built)
			if checked {
				s.get(path, "Range", across)
			}
			ocitest.FlipByte(t, file)
			if a := s.do(http.MethodGet, path, "Range", span); a.cut == nil && a.status != http.StatusInternalServerError {
				t.Errorf("%q, checked before: %v: a whole answer of status %d", span, checked, a.status)
			}
			// From now on not even a part that is sound is sent.
			s.wantRefusal(s.do(http.MethodGet, path), 500, "UNKNOWN")
			s.wantRefusal(s.do(http.MethodGet, path, "Range", "bytes=1-2"), 500, "UNKNOWN")
			if !s.log.has("checksum mismatch") {
				t.Errorf("the log is %s", s.log.text)
			}
			ocitest.FlipByte(t, file)
			if !bytes.Equal(s.get(path).body, sound) {
				t.Error("the repaired blob is not served")
			}
		}
	}

	s := start(t, built)
	for _, damage := range []func() error{func() error { return os.Truncate(file, 100) }, func() error { return os.Remove(file) }} {
		if err := damage(); err != nil {
			t.Fatal(err)
		}
		s.wantRefusal(s.do(http.MethodGet, path), 500, "UNKNOWN")
		if a := s.do(http.MethodHead, path); a.status != 500 {
			t.Errorf("HEAD gives %d", a.status)
		}
	}
}

func TestASoundCopyStandsInForADamagedOne(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds several bundles")
	}
	t.Parallel()
	damaged := withApp(t, 100)
	s := start(t, damaged, withApp(t, 100))
	path, d := s.layer("team/app", "v1")
	ocitest.FlipByte(t, oci.BlobPath(damaged.Dir, d.Digest))
	s.wantRefusal(s.do(http.MethodGet, path), 500, "UNKNOWN")
	if got := s.resolve(path); got != d.Digest {
		t.Errorf("the second try gives %s", got)
	}
}

func TestADamagedArchiveTakesOnlyRKE2sImagesAway(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a bundle")
	}
	t.Parallel()
	built := withApp(t, payload)
	packed, _ := start(t, built).layer(runtimeRepo, runtimeTag)
	running := start(t, built)
	running.get("/v2/_catalog")
	ocitest.FlipByte(t, oci.BlobPath(built.Dir, coreArchive(t, built).Digest))
	running.wantRefusal(running.do(http.MethodGet, packed), 500, "UNKNOWN")

	s := start(t, built)
	for _, path := range []string{packed, "/v2/_catalog"} {
		s.wantRefusal(s.do(http.MethodGet, path), 500, "UNKNOWN")
	}
	if path, d := s.layer("team/app", "v1"); s.resolve(path) != d.Digest || !s.log.has("rke2-images-core") {
		t.Errorf("the log is %s", s.log.text)
	}
}
