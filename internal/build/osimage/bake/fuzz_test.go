package bake_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/build/osimage/bake"
	"github.com/bundler/bundler/internal/dev/baketest"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// FuzzTextStaysText gives Bake what no profile would pass, since it has its own checks.
func FuzzTextStaysText(f *testing.F) {
	const word = `[\w.:-]+`
	shapes := map[string]*regexp.Regexp{
		"/etc/systemd/timesyncd.conf.d/bundler.conf": regexp.MustCompile(`^\[Time\]\nNTP=` + word + `\nFallbackNTP=\n$`),
		"/usr/lib/tmpfiles.d/bundler-homes.conf":     regexp.MustCompile(`^(d /home/` + word + ` 0700 ` + word + ` ` + word + `\n)?$`),
		"/etc/sudoers.d/bundler":                     regexp.MustCompile(`^"` + word + `" ALL=\(ALL\) NOPASSWD: ALL\n$`),
		passwdFile:                                   regexp.MustCompile(`^(([^:\n]*:){6}[^:\n]*\n?){2,3}$`),
		groupFile:                                    regexp.MustCompile(`^(([^:\n]*:){3}[^:\n]*\n){2,3}$`),
	}
	f.Add("ops", "adm", "ssh-ed25519 A %n", "ntp.example.com", "srv/my data%n")
	for _, text := range []string{"a\n[Service]", "a b", "a:0", "%n", "a\\", "fe80::1%\nNTP=a", "\u212a", strings.Repeat("é", 32)} {
		f.Add(text, "adm", "key", "ntp", "srv")
		f.Add("ops", text, "key", "ntp", "srv")
		f.Add("ops", "adm", text, "ntp", "srv")
		f.Add("ops", "adm", "key", text, "srv")
		f.Add("ops", "adm", "key", "ntp", text)
	}
	bundled := baketest.New(f, "1.34.3")
	bundled.Platform = ocitest.Must(bundle.Part{Config: bundled.Config}.Open(bundled.Blobs))
	f.Fuzz(func(t *testing.T, user, group, key, timeServer, folder string) {
		d := bundled.Fresh(t)
		d.BaseFiles(baketest.VendorUnits+"/systemd-timesyncd.service", wanted)
		d.Users = []bake.User{{Name: user, Groups: []string{group}, SSHKeys: []string{key}, Sudo: true}}
		d.TimeServers, d.Writable = []string{timeServer}, []string{"/" + folder}
		if d.Try() != nil {
			return
		}
		for name, shape := range shapes {
			if !shape.MatchString(d.Read(name)) {
				t.Errorf("%s holds %q", name, d.Read(name))
			}
		}
		if keys := d.Read(keysDir + "/" + user); strings.Count(keys, "\n") != 1 {
			t.Errorf("one key became %q", keys)
		}
		var mounts bootspec.Mounts
		if err := json.Unmarshal([]byte(d.Read(bootspec.MountsFile)), &mounts); err != nil {
			t.Fatal(err)
		}
		for _, dir := range mounts.Writable {
			if unit := bootspec.Escape(dir) + ".mount"; len(unit) > 255 || utf8.ValidString(folder) && !d.Root.Lstat(dir).IsDir() {
				t.Errorf("/init could not mount %q as %s", dir, unit)
			}
		}
	})
}
