package iso

import "hash/crc32"

const (
	// efi is both El Torito's platform and the partition's type.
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

// catalog leaves the image's length at 0, since the field ends at 32 MiB. UEFI then reads on to the end of the CD.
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

// partitionTable is an MBR. A GPT has a copy at the end of the stick, whose size is not known
// here, and firmware that misses the copy may write one.
func (v Volume) partitionTable(b []byte) {
	// A BIOS that jumps here is sent on to its next device.
	copy(b, "\xcd\x18\xeb\xfe")
	le.PutUint32(b[serialAt:], crc32.ChecksumIEEE([]byte(v.ID)))
	// It is active, and lies beyond what cylinders and heads can count.
	copy(b[entryAt:], []byte{0x80, 0xfe, 0xff, 0xff, efi, 0xfe, 0xff, 0xff})
	le.PutUint32(b[entryAt+8:], uint32(v.Boot.Offset/SectorSize))
	le.PutUint32(b[entryAt+12:], uint32(v.Boot.Size/SectorSize))
	copy(b[markAt:], mark)
}
