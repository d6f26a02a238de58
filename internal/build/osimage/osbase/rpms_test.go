package osbase_test

import (
	"bytes"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/google/rpmpack"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func pack(compressor string, files ...rpmpack.RPMFile) []byte {
	pkg := ocitest.Must(rpmpack.NewRPM(rpmpack.RPMMetaData{Name: "tool", Version: "1", Compressor: compressor}))
	pkg.AddPostin("true")
	pkg.AddPostun("true")
	for _, f := range files {
		pkg.AddFile(f)
	}
	var out bytes.Buffer
	ocitest.Must(0, pkg.Write(&out))
	return out.Bytes()
}

var packaged = []rpmpack.RPMFile{
	{Name: "/lib", Mode: 0o40755, Owner: "root", Group: "root"},
	{Name: "/lib/tool", Body: []byte("tool"), Mode: 0o6755, Owner: "stranger", Group: "adm"},
	{Name: "/etc/passwd", Body: []byte("new"), Mode: 0o644, Owner: "root", Group: "root", Type: rpmpack.ConfigFile | rpmpack.NoReplaceFile},
	{Name: "/etc/hostname", Body: []byte("new"), Mode: 0o644, Owner: "daemon", Group: "root"},
	{Name: "/var/log/tool", Mode: 0o644, Owner: "root", Group: "root", Type: rpmpack.GhostFile},
}

func TestAPackageIsUnpackedAsRPMWould(t *testing.T) {
	t.Parallel()
	for _, compressor := range []string{"gzip", "xz", "zstd"} {
		base, data := standIn(t), pack(compressor, packaged...)
		note := ocitest.Must(base.UnpackRPM("tool", bytes.NewReader(data), newSpool(t)))
		if want := `tool: did not run %post; gave root the files of ["stranger"], which the base has no account for; replaced 1 of the base's files (list the base's packages in rpm.installed)`; note.String() != want {
			t.Error(note)
		}
		root := base.Root
		if tool := root.Stat("usr/lib/tool"); read(root, "usr/lib/tool") != "tool" || tool.Mode != fs.ModeSetgid|0o755 || tool.GID != 4 || !root.Lstat("lib").IsSymlink() {
			t.Errorf("%+v", tool)
		}
		if read(root, "etc/passwd") == "new" || root.Stat("etc/hostname").UID != 1 || root.Stat("var/log/tool") != nil {
			t.Error(list(root))
		}
		_, err := standIn(t).UnpackRPM("tool", bytes.NewReader(data[:len(data)-20]), newSpool(t))
		expect.Error(t, err, failure.Verification, "the package tool")
	}
}

func TestABundlesPackagesServeBothRoles(t *testing.T) {
	t.Parallel()
	built := buildtest.New(t, "rke2: {version: 1.34.3, install: rpm}\nrpm: {os: el9, rke2Key: "+buildtest.KeyFile+"}\n").MustBuild()
	base := standIn(t)
	ocitest.Must(base.UnpackRPMs(t.Context(), ocitest.Must(built.Platform(t.Context(), rke2.AMD64)), newSpool(t)))
	for _, name := range []string{"/usr/bin/rke2", "/usr/lib/systemd/system/rke2-server.service", "/usr/lib/systemd/system/rke2-agent.service"} {
		if !base.Root.Stat(name).IsFile() {
			t.Errorf("no %s", name)
		}
	}
	for release, suits := range map[string]bool{"ID=debian": false, "ID=sles": false, "ID=rocky\nID_LIKE=rhel": true} {
		base := standIn(t)
		err := errors.Join(base.Root.Put("/etc/os-release", fstree.File(0o644, []byte(release))), base.Root.Put("/usr/bin/rke2", fstree.File(0o755, nil)))
		if err == nil {
			_, err = base.UnpackRPMs(t.Context(), ocitest.Must(built.Platform(t.Context(), rke2.AMD64)), newSpool(t))
		}
		if (err == nil) != suits || !suits && !strings.Contains(err.Error(), "would replace files of the base") {
			t.Errorf("%s: %v", release, err)
		}
	}
}

func FuzzUnpackRPM(f *testing.F) {
	f.Add(pack("gzip", packaged...))
	f.Add(pack("zstd"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, err := standIn(t).UnpackRPM("tool", bytes.NewReader(data), newSpool(t))
		if _, known := failure.KindOf(err); err != nil && !known {
			t.Errorf("an error of no kind: %v", err)
		}
	})
}
