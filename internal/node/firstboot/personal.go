package firstboot

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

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

// joinFile says that the disk was flashed with --join. Once the node has a generation, its state says so.
const joinFile = "/etc/bundler/join"

// takePersonal moves what flash wrote to the data partition. The token is wiped only once it is safe there.
func (m *machine) takePersonal() error {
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
		if json.Valid(data) || m.disk.Text(rke2.TokenFile) == "" {
			return m.withoutPersonal(err)
		}
		// A wipe was cut short between two sectors, and part of the token may be left.
		return m.wipe(device, bootspec.Personal{Node: m.disk.Text(nameFile)})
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
	token := strings.TrimSpace(personal.Token)
	if token == "" {
		return nil
	}
	// A token that is stored already is this one, or was given later because this one was wrong.
	if m.disk.Text(rke2.TokenFile) == "" {
		if _, err := m.write(rke2.TokenFile, 0o600, token+"\n"); err != nil {
			return err
		}
	}
	return m.wipe(device, personal)
}

// withoutPersonal lets a node go on if it has no more need of the ESP.
func (m *machine) withoutPersonal(cause error) error {
	if !m.provisioned() && m.Node == "" && m.Token == nil {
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
	file, err := fat.Open(volume, bootspec.PersonalFile)
	if err != nil {
		return nil, err
	}
	return file.Bytes(bootspec.PersonalSize)
}

// wipe only warns if the ESP takes no writes: the node works, and the next boot tries again.
func (m *machine) wipe(device string, personal bootspec.Personal) error {
	personal.Token = ""
	data, err := personal.Encode()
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
		m.Warnf("the token is still in %s on the ESP: %v", bootspec.PersonalFile, err)
	}
	return nil
}
