package bake_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

func TestASecretNeedsAWritablePath(t *testing.T) {
	t.Parallel()
	for path, refused := range map[string]bool{"/etc/site/key": false, "/var/lib/site/key": false, "/usr/share/site/key": true} {
		d := baketest.New(t, "1.34.3")
		d.Secrets = []secretspec.Secret{{Name: "key", Path: path}}
		if err := d.Try(); (err != nil) != refused || refused && !strings.Contains(err.Error(), "os.writable") {
			t.Errorf("%s gives %v", path, err)
		}
	}
}
