package host_test

import (
	"errors"
	"testing"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func TestAServerThatIsGivenEtcdHasLostNoData(t *testing.T) {
	t.Parallel()
	h, err := host.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	put := func(name, text string) error { return h.Chroot().PutFile(name, 0o600, []byte(text)) }
	err = errors.Join(
		put(layout.DataDir+"/server/tls/etcd/client.crt", ""), put(rke2.ConfigFile, "disable-etcd: true\n"), h.RememberEtcd(),
		put(rke2.ConfigFile, ""), h.CheckEtcd(),
	)
	if err != nil {
		t.Error(err)
	}
}
