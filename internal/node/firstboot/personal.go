package firstboot

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// These hold the name and the role that the node was given, by flash or on the command line.
const (
	nameFile = "/etc/bundler/name"
	roleFile = "/etc/bundler/role"
)

// joinFile records that the disk was flashed with --join, until the node's state does.
const joinFile = "/etc/bundler/join"

// wipingFile says that a wipe of the ESP has begun, on a node that has no stored token to show that.
const wipingFile = "/etc/bundler/wiping"

// takePersonal copies the name, role and token that flash wrote from the ESP to /etc, and then wipes the ESP's secrets.
func (m *machine) takePersonal(ctx context.Context) error {
	booted, err := ReadBooted(m.disk)
	device := booted.Devices[bootspec.ESP]
	var data []byte
	if err == nil {
		data, err = readPersonal(m.disk, device)
	}
	if err != nil {
		return m.withoutPersonal(fmt.Errorf("%s on the ESP cannot be read: %w", bootspec.PersonalFile, err))
	}
	personal, err := bootspec.DecodePersonal(data)
	if err != nil {
		if json.Valid(data) || m.disk.Text(rke2.TokenFile) == "" && !m.disk.Has(wipingFile) {
			return m.withoutPersonal(err)
		}
		// An earlier wipe was interrupted between two sectors, so part of a secret may still be there.
		return m.wipe(device, bootspec.Personal{Node: m.disk.Text(nameFile), Role: rke2.Role(m.disk.Text(roleFile)), Join: m.disk.Has(joinFile)})
	}
	join := ""
	if personal.Join && !m.provisioned() {
		join = "yes"
	}
	for _, kept := range [][2]string{{nameFile, personal.Node}, {roleFile, string(personal.Role)}, {joinFile, join}} {
		if kept[1] == "" || m.disk.Text(kept[0]) != "" {
			continue
		}
		if _, err := m.write(kept[0], 0o644, kept[1]+"\n"); err != nil {
			return err
		}
	}
	if !personal.HasSecrets() {
		return nil
	}
	// openConsole has done this, unless it could not read the ESP.
	if err := m.takeFlashedPassword(ctx, personal); err != nil {
		return err
	}
	switch token := strings.TrimSpace(personal.Token); {
	case token == "":
		_, err = m.write(wipingFile, 0o644, "yes\n")
	// A stored token is either this one or a later correction of it, so it is never overwritten.
	case m.disk.Text(rke2.TokenFile) == "":
		_, err = m.write(rke2.TokenFile, 0o600, token+"\n")
	}
	if err != nil {
		return err
	}
	return m.wipe(device, personal)
}

// withoutPersonal handles an unreadable ESP. That is only a warning if the node has its identity from elsewhere.
func (m *machine) withoutPersonal(cause error) error {
	if !m.provisioned() && m.Node == "" && m.Token == nil && m.Site == nil {
		return failure.Input.Errorf("this node cannot be identified, so RKE2 is not started: %w\n%s", cause, remedy)
	}
	m.Warnf("%v", cause)
	return nil
}

func readPersonal(disk *rootdir.Chroot, device string) ([]byte, error) {
	volume, err := disk.Open(device)
	if err != nil {
		return nil, err
	}
	defer volume.Close()
	return diskfile.PersonalBytes(volume)
}

// wipe removes the secrets from the ESP. A failure is only a warning: the node works, and the next boot tries again.
func (m *machine) wipe(device string, personal bootspec.Personal) error {
	data, err := personal.WithoutSecrets().Encode()
	if err != nil {
		return err
	}
	volume, err := m.disk.OpenDevice(device, os.O_RDWR)
	if err == nil {
		if err = fat.Overwrite(volume, bootspec.PersonalFile, data); err == nil {
			err = volume.Sync()
		}
		err = errors.Join(err, volume.Close())
	}
	if err != nil {
		m.Warnf("the token or another secret is still in %s on the ESP: %v", bootspec.PersonalFile, err)
	}
	return nil
}
