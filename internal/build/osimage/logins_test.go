package osimage

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/osimage/osbase"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

func TestADiskNeedsAWayInOrMustSayThatItHasNone(t *testing.T) {
	t.Parallel()
	const (
		key       = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 ops\n"
		rootsKeys = "/root/.ssh/authorized_keys"
		sshLink   = "/etc/systemd/system/multi-user.target.wants/ssh.service"
		// The outcomes. A root that is marked lets nobody in after a reset, unless the node has a password.
		open, marked, closed = "", "marked", "nobody could ever log in"
	)
	type edit func(*baketest.Draft, *profile.OS)
	base := func(pairs ...string) edit { return func(d *baketest.Draft, _ *profile.OS) { d.BaseFiles(pairs...) } }
	without := func(name string) edit { return func(d *baketest.Draft, _ *profile.OS) { d.Root.Remove(name) } }
	login := func(l profile.Login) edit { return func(_ *baketest.Draft, os *profile.OS) { os.Login = l } }
	file := func(role rke2.Role, name, text string) edit {
		return func(d *baketest.Draft, _ *profile.OS) { d.File(role, name, text) }
	}
	user := func(keys ...string) edit {
		return func(_ *baketest.Draft, os *profile.OS) { os.Users = []profile.User{{Name: "ops", SSHKeys: keys}} }
	}
	secret := func(path string) edit {
		return func(d *baketest.Draft, _ *profile.OS) { d.Secrets = []secretspec.Secret{{Name: "s", Path: path}} }
	}
	for name, c := range map[string]struct {
		want  string
		edits []edit
	}{
		"nothing":                        {closed, nil},
		"none":                           {open, []edit{login(profile.NoLogin)}},
		"a user with a key":              {open, []edit{user(key)}},
		"a user without":                 {closed, []edit{user()}},
		"a password":                     {marked, []edit{login(profile.PasswordLogin)}},
		"a password and a key":           {open, []edit{login(profile.PasswordLogin), user(key)}},
		"a password and no login":        {"the base has no login", []edit{login(profile.PasswordLogin), user(key), without("/usr/bin/login")}},
		"a password secret":              {marked, []edit{secret(secretspec.PasswordFile)}},
		"the base's password":            {open, []edit{base("/etc/shadow", "root:$6$salt$0123456789:::::::\n")}},
		"a locked one":                   {closed, []edit{base("/etc/shadow", "root:!$6$salt$0123456789:::::::\n")}},
		"one without a shell":            {closed, []edit{base("/etc/shadow", "root:*:::::::\nsync:$6$salt$0123456789:::::::\n")}},
		"a getty that logs in":           {open, []edit{file("", "/etc/systemd/system/getty@.service.d/a.conf", "ExecStart=-/sbin/agetty --autologin root %I\n")}},
		"the base's key":                 {open, []edit{base(rootsKeys, key)}},
		"a key that is commented out":    {closed, []edit{base(rootsKeys, "# "+key)}},
		"a key, and sshd is not enabled": {closed, []edit{base(rootsKeys, key), without(sshLink)}},
		"a key where sshd does not look": {closed, []edit{file("", "/etc/ssh/keys/root", key)}},
		"a key where it is told to":      {open, []edit{file("", "/etc/ssh/keys/root", key), file("", bootspec.SSHDropIns+"/a.conf", "AuthorizedKeysFile /etc/ssh/keys/%u\n")}},
		"a certificate authority":        {open, []edit{file("", bootspec.SSHDropIns+"/a.conf", "TrustedUserCAKeys /etc/ssh/ca.pub\n")}},
		"a key in files":                 {marked, []edit{file("", rootsKeys, key)}},
		"a key for servers alone":        {closed, []edit{file(rke2.Server, rootsKeys, key)}},
		"a key among the secrets":        {marked, []edit{secret(rootsKeys)}},
	} {
		d, system := baketest.New(t, "1.34.3"), &profile.OS{}
		d.BaseFiles("/usr/bin/login", "", "/usr/sbin/agetty", "", "/usr/sbin/sshd", "", sshLink, "", "/etc/shadow", "root:*:::::::\n",
			"/etc/passwd", "root:x:0:0::/root:/bin/sh\nsync:x:4:4::/bin:/bin/sync\netcd:x:5:5::/:/sbin/nologin\n")
		for _, edit := range c.edits {
			edit(d, system)
		}
		d.Bake()
		got := open
		if err := checkWayIn(Input{Profile: &profile.Profile{OS: system}, Base: &osbase.Base{Root: d.Root}, Platform: &bundle.Platform{Config: d.Config}}); err != nil {
			got = err.Error()
		} else if d.Root.Stat(bootspec.NeedsPasswordFile) != nil {
			got = marked
		}
		if !strings.Contains(got, c.want) || c.want == open && got != open {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
