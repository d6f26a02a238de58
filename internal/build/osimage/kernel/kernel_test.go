package kernel

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fstree"
	"github.com/bundler/bundler/internal/disk/kmod"
	"github.com/bundler/bundler/internal/spec/rke2"
)

const (
	modules = "/usr/lib/modules/6.1.0-9/"
	dep     = `k/squashfs.ko.xz:
k/dm-mod.ko.zst:
k/dm-bufio.ko: k/dm-mod.ko.zst
k/dm-verity.ko.gz: k/dm-bufio.ko k/dm-mod.ko.zst
k/overlay.ko:
k/ext4.ko:
k/crc32c_generic.ko:
k/veth.ko:
k/ahci.ko:
k/usb-storage.ko:
k/rare-raid.ko:
k/sound.ko:
`
)

func program(arch rke2.Arch) string {
	machine := map[rke2.Arch]string{rke2.AMD64: "\x64\x86", rke2.ARM64: "\x64\xaa"}[arch]
	return "MZ" + strings.Repeat("\x00", 58) + "\x40\x00\x00\x00PE\x00\x00" + machine + strings.Repeat("\x00", 18)
}

func moduleText(name string) string { return "\x7fELF" + name + "~Module signature appended~\n" }

func compress(t testing.TB, name, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	switch {
	case strings.HasSuffix(name, ".xz"):
		w, _ = xz.NewWriter(&out)
	case strings.HasSuffix(name, ".zst"):
		w, _ = zstd.NewWriter(&out)
	case strings.HasSuffix(name, ".gz"):
		w = gzip.NewWriter(&out)
	default:
		return text
	}
	if _, err := io.WriteString(w, text); errors.Join(err, w.Close()) != nil {
		t.Fatal("compressing", name)
	}
	return out.String()
}

func put(t testing.TB, root *fstree.Node, files map[string]string) *fstree.Node {
	for name, text := range files {
		if err := root.Put(name, fstree.File(0o644, []byte(text))); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func base(t testing.TB) *fstree.Node {
	files := map[string]string{
		"/boot/vmlinuz-6.1.0-9": program(rke2.AMD64), efiDir + "linuxx64.efi.stub": program(rke2.AMD64), efiDir + "systemd-bootx64.efi": program(rke2.AMD64),
		modules + "modules.dep":     dep,
		modules + "modules.builtin": "k/sha256_generic.ko\nk/bridge.ko\nk/br_netfilter.ko\n",
		modules + "modules.softdep": "# comment\nsoftdep ext4 pre: crc32c post: absent\n",
		modules + "modules.alias":   "alias crc32c crc32c_generic\nalias pci:v*bc01sc06* ahci\nalias fs-ext4 ext4\n",
	}
	for line := range strings.Lines(dep) {
		file, _, _ := strings.Cut(line, ":")
		files[modules+file] = compress(t, file, moduleText(moduleName(file)))
	}
	return put(t, fstree.Dir(0o755), files)
}

func readInitrd(t *testing.T, initrd []byte) map[string]string {
	r, err := gzip.NewReader(bytes.NewReader(initrd))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return readArchives(data)
}

func readArchives(data []byte) map[string]string {
	files := map[string]string{}
	for len(data) > 0 {
		size, _ := strconv.ParseInt(string(data[54:62]), 16, 64)
		nameSize, _ := strconv.ParseInt(string(data[94:102]), 16, 64)
		start := (110 + nameSize + 3) &^ 3
		files[strings.TrimRight(string(data[110:110+nameSize]), "\x00")] = string(data[start : start+size])
		data = data[(start+size+3)&^3:]
	}
	return files
}

func TestTheInitrdHoldsWhatBootingNeedsUnpacked(t *testing.T) {
	t.Parallel()
	build := func() []byte {
		k, err := Find(base(t), rke2.AMD64, Wants{Modules: []string{"rare-raid", "bridge"}})
		if err != nil || len(k.Warnings) > 0 {
			t.Fatal(k, err)
		}
		initrd, err := k.Initrd([]byte("node"))
		if err != nil {
			t.Fatal(err)
		}
		return initrd
	}
	initrd := build()
	if !bytes.Equal(initrd, build()) {
		t.Error("two builds differ")
	}
	files := readInitrd(t, initrd)
	var index kmod.Index
	if err := json.Unmarshal([]byte(files[kmod.IndexFile]), &index); err != nil || files["init"] != "node" {
		t.Fatal(err, files["init"])
	}
	names := slices.Sorted(maps.Keys(index.Modules))
	for _, name := range names {
		if got := files[kmod.File(name)]; got != moduleText(name) {
			t.Errorf("%s holds %q", name, got)
		}
	}
	for want, got := range map[string][]string{
		"ahci crc32c_generic dm_bufio dm_mod dm_verity ext4 overlay rare_raid squashfs usb_storage": names,
		"dm_mod dm_verity ext4 overlay squashfs rare_raid":                                          index.Always,
		"dm_mod dm_bufio": index.Modules["dm_verity"].Before,
		"crc32c_generic":  index.Modules["ext4"].Before,
		"pci:v*bc01sc06*": index.Modules["ahci"].Aliases,
	} {
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestTheNewestKernelOfTheArchitectureIsTaken(t *testing.T) {
	t.Parallel()
	root := put(t, base(t), map[string]string{"/usr/lib/modules/5.19.0/vmlinuz": program(rke2.AMD64), "/usr/lib/modules/7.0/vmlinuz": program(rke2.ARM64)})
	if err := root.Put("/usr/lib/modules/6.1.0-10", fstree.Symlink("6.1.0-9")); err != nil {
		t.Fatal(err)
	}
	put(t, root, map[string]string{"/boot/vmlinuz-6.1.0-10": compress(t, ".gz", program(rke2.AMD64))})
	k, err := Find(root, rke2.AMD64, Wants{})
	if err != nil || k.Version != "6.1.0-10" || string(k.Image) != program(rke2.AMD64) || len(k.Warnings) != 1 {
		t.Errorf("%+v, %v", k, err)
	}
}

func TestAppArmorWithoutItsParserIsTurnedOff(t *testing.T) {
	t.Parallel()
	const config = "CONFIG_SQUASHFS_ZSTD=y\nCONFIG_SQUASHFS_XATTR=y\nCONFIG_RD_GZIP=y\nCONFIG_DEVTMPFS=y\nCONFIG_EFI_PARTITION=y\nCONFIG_DEFAULT_SECURITY_APPARMOR=y\n"
	for file, args := range map[string]string{"/sbin/other": "apparmor=0", "/sbin/apparmor_parser": ""} {
		k, err := Find(put(t, base(t), map[string]string{"/boot/config-6.1.0-9": config, file: "program"}), rke2.AMD64, Wants{})
		if err != nil || strings.Join(k.Args, " ") != args {
			t.Errorf("with %s: %+v, %v", file, k, err)
		}
	}
}

func TestAllThatABaseLacksIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		remove []string
		files  map[string]string
		want   []string
	}{
		"modules": {
			remove: []string{modules + "k/dm-bufio.ko", modules + "k/squashfs.ko.xz", modules + "k/veth.ko", modules + "k/rare-raid.ko", efiDir},
			files:  map[string]string{"/boot/config-6.1.0-9": "CONFIG_SQUASHFS_XATTR=y\n# CONFIG_SQUASHFS_ZSTD is not set\n"},
			want:   []string{"squashfs, dm_verity, which booting", "veth, which RKE2", "rare_raid, which the profile", "lacks CONFIG_SQUASHFS_ZSTD, CONFIG_RD", "kernel-modules (EL)", "linuxx64.efi.stub; add systemd-boot-efi", "systemd-bootx64.efi"},
		},
		"depmod":       {remove: []string{modules + "modules.dep"}, want: []string{"`depmod 6.1.0-9`"}},
		"kernel":       {remove: []string{"/boot"}, want: []string{"add linux-image-amd64"}},
		"architecture": {files: map[string]string{"/boot/vmlinuz-6.1.0-9": program(rke2.ARM64)}, want: []string{"is for arm64"}},
	} {
		root := put(t, base(t), c.files)
		for _, file := range c.remove {
			root.Remove(strings.TrimSuffix(file, "/"))
		}
		_, err := Find(root, rke2.AMD64, Wants{Modules: []string{"rare_raid"}})
		for _, want := range c.want {
			if !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: no %q in: %v", name, want, err)
			}
		}
	}
}

func TestADamagedModuleIsNamed(t *testing.T) {
	t.Parallel()
	k, err := Find(put(t, base(t), map[string]string{modules + "k/squashfs.ko.xz": "junk", modules + "k/ext4.ko": ""}), rke2.AMD64, Wants{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := k.Initrd(nil); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), "squashfs.ko.xz") || !strings.Contains(err.Error(), "ext4.ko") {
		t.Error(err)
	}
}

func FuzzDepmodFiles(f *testing.F) {
	f.Add(dep, "alias a* ext4", "softdep ext4 pre: a post: ext4")
	f.Fuzz(func(t *testing.T, dep, alias, softdep string) {
		k, err := Find(put(t, base(t), map[string]string{modules + "modules.dep": dep, modules + "modules.alias": alias, modules + "modules.softdep": softdep}), rke2.AMD64, Wants{})
		if err != nil {
			return
		}
		for name, module := range k.index.Modules {
			for _, need := range slices.Concat(module.Before, module.After) {
				if _, ok := k.index.Modules[need]; !ok {
					t.Errorf("%s needs %s, which is left out", name, need)
				}
			}
		}
	})
}
