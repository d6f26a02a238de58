package iso

import "hash/crc32"

const (
	// efi is both El Torito's platform ID and the MBR partition type.
	efi = 0xef
	// Offsets in the master boot record.
	serialAt, entryAt, markAt = 440, 446, 510
	mark                      = "\x55\xaa"
)

func bootRecord(b []byte) {
	descriptor(b, 0)
	copy(b[7:], "EL TORITO SPECIFICATION")
	le.PutUint32(b[71:], catalogBlock)
}

// catalog writes the El Torito boot catalog. The image's length stays 0, because the field cannot count past 32 MiB and
// UEFI takes 0 to mean the rest of the CD.
func catalog(b []byte, image int64) {
	const entrySize, bootable = 32, 0x88
	b[0], b[1] = 1, efi
	copy(b[entrySize-len(mark):], mark)
	var sum uint16
	for at := 0; at < entrySize; at += 2 {
		sum += le.Uint16(b[at:])
	}
	le.PutUint16(b[28:], -sum)
	b[entrySize] = bootable
	le.PutUint32(b[entrySize+8:], uint32(image/block))
}

// partitionTable writes the MBR for booting from a USB stick. A GPT would need a backup at the end of the stick, whose
// size is unknown here, and firmware that finds no backup may write one.
func (v Volume) partitionTable(b []byte) {
	// This boot code (int 0x18) sends a legacy BIOS on to its next boot device.
	copy(b, "\xcd\x18\xeb\xfe")
	le.PutUint32(b[serialAt:], crc32.ChecksumIEEE([]byte(v.ID)))
	// The partition is active, and its CHS addresses are at their maximum, which means that only the LBAs count.
	copy(b[entryAt:], []byte{0x80, 0xfe, 0xff, 0xff, efi, 0xfe, 0xff, 0xff})
	le.PutUint32(b[entryAt+8:], uint32(v.Boot.Offset/SectorSize))
	le.PutUint32(b[entryAt+12:], uint32(v.Boot.Size/SectorSize))
	copy(b[markAt:], mark)
}
