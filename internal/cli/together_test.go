package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
)

// A directory that gains a stranger's file during the build cannot be replaced, which shows only at the very end.
func TestABuildThatFailsAtItsLastStepsChangesNoOutput(t *testing.T) {
	for _, spoilt := range []string{"out/oci", "out/image"} {
		t.Run(spoilt, func(t *testing.T) {
			s := newFaultSite(t)
			both := append([]string{"--format", "oci,image"}, buildEdge[1:]...)
			s.write("edge.yaml", smallProfile)
			s.exits(0, append([]string{"build"}, both...)...)
			s.write("edge.yaml", nextProfile)
			before := s.files(".")

			spoil := sync.OnceFunc(func() { s.write(spoilt+"/notes.txt", "mine") })
			mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				spoil()
				s.upstream.Injector.ServeHTTP(w, r)
			}))
			defer mirror.Close()
			said := s.exits(2, append([]string{"build", "--mirror", "*=" + mirror.URL}, both...)...)
			if !strings.Contains(said, "notes.txt") {
				t.Errorf("the build says:\n%s", said)
			}
			s.check(os.Remove(s.path(spoilt + "/notes.txt")))
			s.wantFiles(".", before)
		})
	}
}
