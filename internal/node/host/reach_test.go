package host

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestEtcdsMetricsSayWhetherItHasALeader(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]bool{"etcd_server_has_leader 0": true, "etcd_server_has_leader 1": false, "etcd_server_is_leader 0": false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, "# TYPE etcd_server_has_leader gauge\n%s\n", line)
		}))
		if ReportsNoLeader(t.Context(), server.URL) != want {
			t.Errorf("%q should give %v", line, want)
		}
		server.Close()
	}
}
