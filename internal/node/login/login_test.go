package login

import (
	"os"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/faultfs"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

const passwd = "root:x:0:0::/root:/bin/bash\n"

func newDisk(t *testing.T, pairs ...string) *rootdir.Chroot {
	disk := rootdir.NewChroot(t.TempDir(), faultfs.Unsynced())
	for i := 0; i < len(pairs); i += 2 {
		must(t, disk.PutFile(pairs[i], 0o640, []byte(pairs[i+1])))
	}
	return disk
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRootsRowGetsTheHashAndNeverExpires(t *testing.T) {
	for before, want := range map[string]string{
		"rooted:*:1::::::\nroot:*:20089:0:99999:7:::\n": "rooted:*:1::::::\nroot:$6$a$b:20089:0:99999:7:::",
		"root:!unprovisioned:0:0:90:7::1:":              "root:$6$a$b::0::7:::",
		"root:*\n":                                      "root:$6$a$b:::::::",
		"bin:*:::::::\n":                                "root:$6$a$b:::::::\nbin:*:::::::",
	} {
		disk := newDisk(t, shadowFile, before, passwdFile, "root:*:0:0::/root:/bin/bash\n")
		must(t, Set(disk, "$6$a$b"))
		if got := disk.Text(shadowFile); got != want || disk.Text(passwdFile)+"\n" != passwd || ocitest.Must(disk.Stat(shadowFile)).Mode() != 0o640 {
			t.Errorf("%q became %q, with %q", before, got, disk.Text(passwdFile))
		}
	}
	disk := newDisk(t, passwdFile, passwd)
	must(t, Set(disk, "$6$a$b"))
	for _, name := range []string{shadowFile, givenFile} {
		if mode := ocitest.Must(disk.Stat(name)).Mode(); mode != os.FileMode(0o600) {
			t.Errorf("%s has mode %s", name, mode)
		}
	}
}

func TestTheCurrentPasswordIsOneThatWorks(t *testing.T) {
	disk := newDisk(t, passwdFile, passwd, shadowFile, "root:$6$the$base:::::::\n")
	if got := Current(disk); got != "" {
		t.Errorf("the base's password counts as the console's: %s", got)
	}
	must(t, Set(disk, "$6$a$b"))
	for hash, want := range map[string]string{"$y$by$passwd": "$y$by$passwd", "!$y$by$passwd": "$6$a$b", "": "$6$a$b"} {
		must(t, disk.PutFile(shadowFile, 0o600, []byte("root:"+hash+":::::::\n")))
		if got := Current(disk); string(got) != want {
			t.Errorf("with %q, got %s", hash, got)
		}
	}
}

func TestTheRuleGoesWhereSSHDReadsIt(t *testing.T) {
	const dropIn, include = bootspec.SSHDropIns + "/00-bundler-console.conf", "Include /etc/ssh/sshd_config.d/*.conf\n"
	own, vendors := bootspec.SSHConfigs[0], bootspec.SSHConfigs[1]
	for _, c := range []struct{ file, config, want, starts string }{
		{own, include, dropIn, "#"},
		{vendors, include, dropIn, "#"},
		{"/etc/no-sshd", "", dropIn, "#"},
		{own, "#" + include + "UsePAM yes", own, "#" + include + "UsePAM yes\n#"},
		{vendors, "UsePAM yes\n", own, "UsePAM yes\n"},
	} {
		disk := newDisk(t, c.file, c.config)
		if !ocitest.Must(KeepFromSSH(disk)) || ocitest.Must(KeepFromSSH(disk)) {
			t.Errorf("%+v: the rule should be written once", c)
		}
		if got := disk.Text(c.want) + "\n"; !strings.HasPrefix(got, c.starts) || !strings.HasSuffix(got, sshRule) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
