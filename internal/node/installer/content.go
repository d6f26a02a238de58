package installer

import (
	"errors"
	"io"

	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/disk/flash"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/node/drive"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

type holding int

const (
	unreadable holding = iota
	nothing
	// unfinished is what an interrupted installation or flash leaves. It never holds a node that could boot.
	unfinished
	otherData
	otherNode
	// thisNode was installed from this build, and may have been upgraded since.
	thisNode
	thisInstaller
)

func (h holding) String() string {
	return [...]string{"cannot be read", "is empty", "holds an unfinished installation", "holds data", "holds a node of another build", "holds a node of this build", "is this installer's medium"}[h]
}

type content struct {
	holds holding
	// esp is set for a node, and personal and supplies for an installer's medium.
	esp      gpt.Partition
	personal bootspec.Personal
	supplies diskfile.Supplies
	// err is why the device, or what flash put on a medium, could not be read.
	err error
}

func (in *Installer) inspect(d drive.Drive) content {
	file, err := d.Open(in.Top)
	if err != nil {
		return content{err: err}
	}
	defer file.Close()
	if head, err := iso.ReadHead(file); err == nil && head.ID == in.id {
		medium := content{holds: thisInstaller}
		medium.personal, medium.err = diskfile.ReadPersonal(head.Boot.Reader(file))
		if medium.err == nil && in.plan.Supplied {
			medium.supplies, medium.err = readSupplies(head.Boot.Reader(file))
		}
		return medium
	}
	first, last, err := d.Edges(file)
	if err != nil {
		return content{err: err}
	}
	if drive.Blank(first) {
		// The first release's flash writes the backup table just before the primary one, and may have been interrupted.
		if cut, err := gpt.Read(file, d.Size); drive.Blank(last) || err == nil && cut.GUID == in.plan.GUID && cut.Size == in.plan.Size {
			return content{holds: nothing}
		}
	}
	if !hasProtectiveMBR(first) {
		return content{holds: otherData}
	}
	switch table, err := gpt.Read(file, d.Size); {
	case errors.Is(err, gpt.ErrForeign), err == nil && table.SectorSize != d.SectorSize:
		return content{holds: otherData}
	case err != nil:
		// This may be a node whose partition table can be repaired.
		return content{holds: otherNode, err: err}
	case flash.IsUnfinished(table.Partitions[bootspec.ESP].Reader(file)):
		return content{holds: unfinished}
	case table.GUID == in.plan.GUID:
		return content{holds: thisNode, esp: table.Partitions[bootspec.ESP]}
	default:
		return content{holds: otherNode, esp: table.Partitions[bootspec.ESP]}
	}
}

// hasProtectiveMBR tells a disk that uses GPT from one that only has a backup table left from earlier use.
func hasProtectiveMBR(mbr []byte) bool {
	const firstType, entrySize, end = 450, 16, 510
	for at := firstType; at < min(end, len(mbr)); at += entrySize {
		if mbr[at] == 0xee {
			return true
		}
	}
	return false
}

// readSupplies finds damage while the medium can still be replaced. First boot verifies the site file.
func readSupplies(esp io.ReaderAt) (diskfile.Supplies, error) {
	supplies, err := diskfile.ReadSupplies(esp)
	if err != nil {
		return nil, err
	}
	_, siteErr := supplies.Site()
	_, err = supplies.Secrets()
	return supplies, errors.Join(siteErr, err)
}
