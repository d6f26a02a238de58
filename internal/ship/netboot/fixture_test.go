package netboot

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/bundler/bundler/internal/artifact"
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/dev/netboottest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/pkg/sign"
)

const s1, a1, other = netboottest.ServerMAC, netboottest.AgentMAC, netboottest.OtherMAC

// rig is a server with its ISO, its clock and its log. It has no socket until run gives it some.
type rig struct {
	*Server
	t    testing.TB
	path string
	web  *net.TCPAddr

	logMutex sync.Mutex
	log      strings.Builder
	now      time.Time
}

// newRig takes values of --mac.
func newRig(t testing.TB, macs ...string) *rig {
	r := &rig{t: t, path: filepath.Join(t.TempDir(), "edge.iso"), web: &net.TCPAddr{IP: net.IPv4(192, 0, 2, 5), Port: 8067}, now: time.Unix(1e9, 0)}
	signer := ocitest.NewSigner(t)
	netboottest.WriteISO(t, r.path, signer, netboottest.Options{})
	file := ocitest.Must(diskfile.Open(t.Context(), r.path, []*sign.PublicKey{signer.PublicKey()}, nil))
	t.Cleanup(func() { _ = file.Close() })
	image, contents, err := artifact.UnpackDisk(file)
	if err != nil {
		t.Fatal(err)
	}
	machines := ocitest.Must(list(contents, macs...))
	r.Server = ocitest.Must(New(Options{Image: image, Arch: contents.Arch, Machines: machines, Now: func() time.Time { return r.now }, Log: r}))
	return r
}

func list(contents diskfile.Contents, macs ...string) ([]Machine, error) {
	var added []Machine
	for _, text := range macs {
		m, err := ParseMachine(text)
		if err != nil {
			return nil, err
		}
		added = append(added, m)
	}
	return List(contents, added)
}

func (r *rig) Stepf(format string, args ...any) {
	r.logMutex.Lock()
	defer r.logMutex.Unlock()
	fmt.Fprintf(&r.log, format+"\n", args...)
}

func (r *rig) Warnf(format string, args ...any) { r.Stepf(format, args...) }

// said returns what has been logged since the last call.
func (r *rig) said() string {
	r.logMutex.Lock()
	defer r.logMutex.Unlock()
	defer r.log.Reset()
	return r.log.String()
}

func (r *rig) expectSaid(want string) {
	r.t.Helper()
	if said := r.said(); !strings.Contains(said, want) || want == "" && said != "" {
		r.t.Errorf("want %q in the log:\n%s", want, said)
	}
}

// ask returns the URL that a machine is offered, or "".
func (r *rig) ask(mac string, edits ...dhcpv4.Modifier) string {
	if offer := r.answer(netboottest.Discover(mac, edits...).ToBytes(), r.web); offer != nil {
		return offer.BootFileName
	}
	return ""
}
