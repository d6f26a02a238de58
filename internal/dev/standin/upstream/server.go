package upstream

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/bundler/bundler/internal/dev/standin/faults"
)

// Server is a Site that runs until its test ends. The Injector sits behind the imitation of GitHub's redirect, so a
// download counts as one request, and a fault applies to the file and not to the redirect.
type Server struct {
	Site
	*faults.Injector
	URL string
}

// Start serves an empty site on loopback.
func Start(t testing.TB) *Server {
	t.Helper()
	site := Site{Dir: t.TempDir()}
	injector := faults.New(http.HandlerFunc(site.serve))
	server := httptest.NewServer(redirectAssets(injector))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return &Server{Site: site, Injector: injector, URL: server.URL}
}

// Mirror returns the value of --mirror that sends every download here.
func (s *Server) Mirror() string { return "*=" + s.URL }
