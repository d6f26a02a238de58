package initrd

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// DataDir is where the data partition is mounted on a running node.
const DataDir = bootspec.DataDir

// Paths on the data partition.
const (
	etcUpper = "etc/upper"
	etcWork  = "etc/work"
	// etcRecordFile holds the etcRecord. etcPartial and seedingDir are temporary names.
	etcRecordFile = "etc/root.json"
	etcPartial    = "etc/partial"
	// writableDir holds each writable directory under its escaped path, so they never nest, even if the list changes.
	writableDir = "writable"
	seedingDir  = "seeding"
)

func writableCopy(data, dir string) string {
	return filepath.Join(data, writableDir, bootspec.Escape(dir))
}

func readMounts(root string) (bootspec.Mounts, error) {
	var mounts bootspec.Mounts
	if err := readJSON(root, bootspec.MountsFile, bootspec.Version, &mounts); err != nil {
		return mounts, err
	}
	for _, dir := range mounts.Writable {
		if dir == "/" || !filepath.IsAbs(dir) || filepath.Clean(dir) != dir {
			return mounts, fmt.Errorf("%s lists %q, which is not the full path of a directory in the root", bootspec.MountsFile, dir)
		}
	}
	return mounts, nil
}

// keepMounted stops systemd from unmounting a directory while journald and others still use it. systemd-shutdown does
// so instead, once every process has ended. It is a whole unit, because systemd ignores drop-ins for a mount that has
// no unit file and that another unit requires.
const keepMounted = "[Unit]\nDefaultDependencies=no\n[Mount]\nWhat=none\n"

// handOver writes the files in /run, beneath top, that systemd, udev and first boot read.
func handOver(top string, booted bootspec.Booted, mounted []string) error {
	for _, dir := range mounted {
		if err := writeFile(top+"/run/systemd/system/"+bootspec.Escape(dir)+".mount", []byte(keepMounted)); err != nil {
			return err
		}
	}
	if err := writeFile(top+linkRulesFile, []byte(linkRules(booted.Disk))); err != nil {
		return err
	}
	return writeJSON(filepath.Join(top, bootspec.BootedFile), booted)
}

func writeFile(name string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, data, 0o644)
}

func writeJSON(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeFile(name, append(data, '\n'))
}

// readJSON decodes the named file beneath top into value, and refuses it unless its "version" is the wanted one.
func readJSON(top, name string, wanted int, value any) error {
	data, err := os.ReadFile(filepath.Join(top, name))
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if err := cmp.Or(json.Unmarshal(data, value), json.Unmarshal(data, &header)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if header.Version != wanted {
		return fmt.Errorf("%s has version %d, and this program reads version %d", name, header.Version, wanted)
	}
	return nil
}

// verityTable returns the dm-verity parameters. With restart_on_corruption, a damaged block reboots the node, so that
// ChooseSlot or the boot loader can find another root. If that has been tried in vain, reading the block only fails.
func verityTable(booted bootspec.Booted) string {
	table := fmt.Sprintf("1 %[1]s %[1]s %[2]d %[2]d %[3]d %[3]d sha256 %[4]s -", booted.Devices[booted.Slot], bootspec.BlockSize, booted.Root.Blocks, booted.Root.Hash.Hex())
	if booted.Found == bootspec.Damaged {
		return table
	}
	return table + " 1 restart_on_corruption"
}
