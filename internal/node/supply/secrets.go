package supply

import (
	"encoding/json"
	"maps"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/nodestate"
	"github.com/bundler/bundler/internal/spec/secretspec"
	"github.com/bundler/bundler/pkg/store"
)

// A root's waiting secrets are one file, so that each change to them is atomic.
const secretsSuffix = ".secrets"

func secretsPath(root store.Digest) string { return Dir + "/" + root.Hex() + secretsSuffix }

// Waiting returns the secrets that a root's first boot has yet to take.
func Waiting(disk *rootdir.Chroot, root store.Digest) (secretspec.Supplied, error) {
	return readSecrets(disk, secretsPath(root))
}

// readSecrets does not pass on the decoder's error, which may quote a secret.
func readSecrets(disk *rootdir.Chroot, name string) (secretspec.Supplied, error) {
	data, err := disk.ReadFile(name)
	if rootdir.Absent(err) {
		return nil, nil
	} else if err != nil {
		return nil, nodestate.NeedsOwner(err)
	}
	var secrets secretspec.Supplied
	if json.Unmarshal(data, &secrets) != nil {
		return nil, failure.Verification.Errorf("%s is damaged; delete it, and give the secrets again with --secrets", name)
	}
	return secrets, nil
}

// SetWaiting durably replaces the secrets that await a root. With none, it removes their file.
func SetWaiting(disk *rootdir.Chroot, root store.Digest, secrets secretspec.Supplied) error {
	return writeSecrets(disk, secretsPath(root), secrets)
}

func writeSecrets(disk *rootdir.Chroot, name string, secrets secretspec.Supplied) error {
	if len(secrets) == 0 && !disk.Has(name) {
		return nil
	} else if len(secrets) == 0 {
		return disk.Remove(name)
	}
	data, err := json.Marshal(secrets)
	if err == nil {
		err = makeDir(disk)
	}
	if err != nil {
		return err
	}
	return disk.PutFile(name, 0o600, data)
}

// Supersede replaces each waiting secret that newer has too, so that a later boot does not bring the older one back.
func Supersede(disk *rootdir.Chroot, newer secretspec.Supplied) error {
	if len(newer) == 0 {
		return nil
	}
	files, err := disk.List(Dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), secretsSuffix) {
			continue
		}
		waiting, err := readSecrets(disk, Dir+"/"+file.Name())
		if err != nil {
			return err
		}
		for name, content := range newer {
			if _, waits := waiting[name]; waits {
				waiting[name] = content
			}
		}
		if err := writeSecrets(disk, Dir+"/"+file.Name(), waiting); err != nil {
			return err
		}
	}
	return nil
}

// Merge returns older with newer laid over it, or nil if both are nil.
func Merge(older, newer secretspec.Supplied) secretspec.Supplied {
	if older == nil {
		return newer
	}
	merged := maps.Clone(older)
	maps.Copy(merged, newer)
	return merged
}
