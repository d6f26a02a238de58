package volume

import (
	"github.com/bundler/bundler/internal/disk/mapper"
	"github.com/bundler/bundler/internal/node/encryption"
)

// kernel is what volumes need of the running kernel. Tests have a stand-in, since all of it needs root.
type kernel interface {
	// mount mounts an ext4 filesystem on an existing directory.
	mount(device, dir string) error
	grow(device, dir string) error
	bind(from, to string) error
	unmount(dir string) error
	// sync makes all that was written to the filesystem at dir durable.
	sync(dir string) error
	// keys returns those of the encrypted data partition.
	keys(partition string) (encryption.Keys, error)
	// openCrypt returns the path of the new device.
	openCrypt(mapper.Table) (string, error)
	closeCrypt(name string) error
}

// linux is the real kernel. On another system, every call fails.
type linux struct{}

func (linux) keys(partition string) (encryption.Keys, error) { return encryption.Running(partition) }
func (linux) openCrypt(table mapper.Table) (string, error)   { return mapper.Create(table) }
func (linux) closeCrypt(name string) error                   { return mapper.Remove(name) }
