package osimage

import (
	"reflect"
	"testing"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/build/osimage/kernel"
	"github.com/bundler/bundler/internal/spec/profile"
)

func TestADiskSaysWhatNetbootMustKnow(t *testing.T) {
	t.Parallel()
	keys := []string{"ssh-ed25519 AAAA"}
	for _, c := range []struct {
		system profile.OS
		waive  []profile.Waiver
		want   diskfile.Netboot
	}{
		{system: profile.OS{Users: []profile.User{{Name: "ops", SSHKeys: keys, Sudo: true}}}, want: diskfile.Netboot{Admin: true}},
		{system: profile.OS{Users: []profile.User{{Name: "root", SSHKeys: keys}}}, want: diskfile.Netboot{Admin: true}},
		{system: profile.OS{Users: []profile.User{{Name: "guest", SSHKeys: keys}, {Name: "ops", Sudo: true}}}},
		{waive: []profile.Waiver{{Name: "disk/wipe"}, {Name: "secret/"}, {Name: "secret/files/a"}}, want: diskfile.Netboot{Waivers: []string{"secret", "secret/files/a"}}},
	} {
		if got := describeNetboot(&profile.Profile{OS: &c.system, Waive: c.waive}, &kernel.Kernel{}); !reflect.DeepEqual(*got, c.want) {
			t.Errorf("got %+v, want %+v", *got, c.want)
		}
	}
}
