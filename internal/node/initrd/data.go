package initrd

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

// DataDir is where a running node has the whole data partition.
const DataDir = "/run/bundler/data"

// Folders of the data partition.
const (
	etcUpper = "etc/upper"
	etcWork  = "etc/work"
	// etcRecordFile holds etcRecord, and etcPartial a file that is being written.
	etcRecordFile = "etc/root.json"
	etcPartial    = "etc/partial"
	// keptDir holds each writable folder under its escaped path, so that none lies in another
	// even when an upgrade changes the list.
	keptDir    = "writable"
	seedingDir = "seeding"
)

func keptAt(data, dir string) string { return filepath.Join(data, keptDir, bootspec.Escape(dir)) }

func readMounts(root string) (bootspec.Mounts, error) {
	var mounts bootspec.Mounts
	data, err := os.ReadFile(filepath.Join(root, bootspec.MountsFile))
	if err != nil {
		return mounts, err
	}
	if err := json.Unmarshal(data, &mounts); err != nil {
		return mounts, fmt.Errorf("%s: %w", bootspec.MountsFile, err)
	}
	if mounts.Version != bootspec.Version {
		return mounts, fmt.Errorf("%s has version %d, and this program reads version %d", bootspec.MountsFile, mounts.Version, bootspec.Version)
	}
	for _, dir := range mounts.Writable {
		if dir == "/" || !filepath.IsAbs(dir) || filepath.Clean(dir) != dir {
			return mounts, fmt.Errorf("%s lists %q, which is not the full path of a folder in the root", bootspec.MountsFile, dir)
		}
	}
	return mounts, nil
}

// keepMounted stops systemd from unmounting a folder while journald and others still use it.
// systemd-shutdown does it instead, once every process has ended. It is a whole unit, since
// systemd reads no drop-in for a mount that has no unit file and that another unit requires.
const keepMounted = "[Unit]\nDefaultDependencies=no\n[Mount]\nWhat=none\n"

// handOver writes what systemd and first boot will read from /run, beneath top.
func handOver(top string, booted bootspec.Booted, mounted []string) error {
	data, err := json.Marshal(booted)
	if err != nil {
		return err
	}
	files := map[string]string{bootspec.BootedFile: string(data) + "\n"}
	for _, dir := range mounted {
		files["/run/systemd/system/"+bootspec.Escape(dir)+".mount"] = keepMounted
	}
	for name, text := range files {
		name = filepath.Join(top, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// verityTable is the target's parameters. restart_on_corruption makes a damaged root
// cost a boot, which is what lets the loader fall back to the other.
func verityTable(device string, root bootspec.Root) string {
	return fmt.Sprintf("1 %[1]s %[1]s %[2]d %[2]d %[3]d %[3]d sha256 %[4]s - 1 restart_on_corruption", device, bootspec.BlockSize, root.Blocks, root.Hash.Hex())
}
