package encryption

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bundler/bundler/internal/disk/luks"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// NoticeFile is shown above the login prompt. It holds NoRecovery while the node has no recovery key.
const (
	NoticeFile = bootspec.NotesDir + "/recovery-key"
	NoRecovery = "this node has no recovery key, so its data is lost if its TPM fails; add one with `bundler-node recovery-key FILE`"
)

// StrandedFile is shown there too. It exists if this boot needed the recovery key and could not seal to a TPM, and says why.
const StrandedFile = bootspec.NotesDir + "/tpm"

// OfRoot returns the policy key of a root, or nil if that root is not for an encrypted node.
func OfRoot(root *rootdir.Chroot) (*pcrpolicy.Key, error) {
	var mounts bootspec.Mounts
	data, err := root.ReadFile(bootspec.MountsFile)
	if rootdir.Absent(err) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &mounts)
	}
	if err != nil || mounts.Encryption == nil {
		return nil, err
	}
	key, err := pcrpolicy.ParseKey(mounts.Encryption.PolicyKey)
	return &key, err
}

// Status describes an encrypted data partition. Its JSON keys are a contract with scripts.
type Status struct {
	// PolicyKeys are the IDs of the keys whose kernel images can open it.
	PolicyKeys  []string `json:"policyKeys"`
	RecoveryKey bool     `json:"recoveryKey"`
}

// ReadStatus reads the data partition's header, which needs no key.
func ReadStatus(partition io.ReaderAt) (*Status, error) {
	header, err := luks.Read(partition)
	if err != nil {
		return nil, fmt.Errorf("the data partition: %w", err)
	}
	status := &Status{PolicyKeys: []string{}, RecoveryKey: HasRecovery(header)}
	for _, key := range PolicyKeys(header) {
		status.PolicyKeys = append(status.PolicyKeys, key.ID())
	}
	return status, nil
}

// Change lets change edit the header of the running node's data partition, and commits it. Changes take turns.
func Change(partition string, change func(Keys) error) error {
	return withLock(partition, func(device *os.File) error {
		keys, err := Running(partition)
		if err == nil {
			err = change(keys)
		}
		if err != nil {
			return err
		}
		return keys.Header.Commit(device)
	})
}

func withLock(path string, do func(*os.File) error) error {
	device, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err = syscall.Flock(int(device.Fd()), syscall.LOCK_EX); err == nil {
		err = do(device)
	}
	return errors.Join(err, device.Close())
}

// ReplaceRecovery gives the running node's data partition and open volumes a new recovery key, and returns their
// devices. A volume that is not open gets it when it is next opened.
func ReplaceRecovery(partition string, recovery *bootspec.Recovery) ([]string, error) {
	var data Keys
	err := Change(partition, func(keys Keys) error {
		data = keys
		return keys.SetRecovery(recovery)
	})
	if err != nil {
		return nil, err
	}
	if err := os.Remove(NoticeFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	changed := []string{partition}
	for _, path := range openVolumes() {
		err := withLock(path, func(device *os.File) error {
			volume, err := data.OpenVolume(device)
			if err != nil {
				return err
			}
			return data.RefreshVolume(volume, device)
		})
		if err != nil {
			return changed, fmt.Errorf("the volume on %s keeps its old recovery key: %w; run this again", path, err)
		}
		changed = append(changed, path)
	}
	return changed, nil
}

// openVolumes returns the encrypted devices beneath bundler's dm-crypt devices, other than the data partition.
func openVolumes() (devices []string) {
	beneath, _ := filepath.Glob("/sys/block/dm-*/slaves/*") // the pattern is valid
	for _, path := range beneath {
		text := func(file string) string {
			data, _ := os.ReadFile(filepath.Join(filepath.Dir(filepath.Dir(path)), "dm", file))
			return strings.TrimSpace(string(data))
		}
		if name := text("name"); strings.HasPrefix(text("uuid"), "CRYPT-LUKS2-") && strings.HasPrefix(name, "bundler-") && name != DataName {
			devices = append(devices, "/dev/"+filepath.Base(path))
		}
	}
	return devices
}
