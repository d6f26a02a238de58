package kernel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

var le = binary.LittleEndian

// vendor is a maker of x86 processors.
type vendor struct {
	// id is the vendor's name in CPUID, and dirs hold its microcode. The first directory with a file of some name wins.
	id   string
	dirs []string
	// pattern matches the names of the files, and split cuts one into its updates, or returns nil if it is damaged.
	pattern string
	split   func([]byte) [][]byte
}

func firmwareDirs(name string) []string {
	return []string{"/usr/lib/firmware/updates/" + name, "/lib/firmware/updates/" + name, "/usr/lib/firmware/" + name, "/lib/firmware/" + name}
}

var vendors = []vendor{
	{"AuthenticAMD", firmwareDirs("amd-ucode"), "microcode_amd*.bin", splitAMD},
	// EL keeps the files in the last directory, and links them into /lib/firmware only when a scriptlet runs.
	{"GenuineIntel", append(firmwareDirs("intel-ucode"), "/usr/share/microcode_ctl/ucode_with_caveats/intel/intel-ucode"), "??-??-??*", splitIntel},
}

// findMicrocode makes the uncompressed archive from which the kernel loads microcode, before it unpacks the initrd.
func (k *Kernel) findMicrocode(arch rke2.Arch) error {
	if arch != rke2.AMD64 {
		return nil
	}
	const dir = "kernel/x86/microcode"
	var files []entry
	for _, v := range vendors {
		data, err := k.readMicrocode(v)
		if err != nil {
			return err
		}
		if len(data) > 0 {
			// Intel's processors need an update to start at a multiple of 16 bytes, and the kernel uses it in place.
			files = append(files, entry{name: dir + "/" + v.id + ".bin", mode: typeFile | 0o644, data: data, align: 16})
		}
	}
	if len(files) == 0 {
		return nil
	}
	for name := dir; name != "."; name = path.Dir(name) {
		files = slices.Insert(files, 0, entry{name: name, mode: typeDir | 0o755})
	}
	var archive bytes.Buffer
	writeArchive(&archive, files)
	k.microcode = archive.Bytes()
	return nil
}

// readMicrocode joins a vendor's updates. One that serves several models is in the file of each, and is taken once.
func (k *Kernel) readMicrocode(v vendor) (joined []byte, _ error) {
	files, seen := k.microcodeFiles(v), map[store.Blob]bool{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		file := files[name]
		data, err := k.root.ReadFile(file)
		if err == nil && path.Base(file) != name {
			data, err = unpack(data, file)
		}
		if err != nil {
			return nil, err
		}
		updates := v.split(data)
		if updates == nil {
			// The kernel stops at the first damaged update, so this one would hide others.
			return nil, fmt.Errorf("the base's %s is not CPU microcode, or is damaged; install its package again, or remove the file", file)
		}
		for _, update := range updates {
			if id := store.BlobOf(update); !seen[id] {
				seen[id], joined = true, append(joined, update...)
			}
		}
	}
	return joined, nil
}

// microcodeFiles maps the name that each of a vendor's files has when it is not compressed to its path.
func (k *Kernel) microcodeFiles(v vendor) map[string]string {
	files := map[string]string{}
	for _, dir := range v.dirs {
		for _, stored := range k.root.Stat(dir).Names() {
			name := strings.TrimSuffix(strings.TrimSuffix(stored, ".xz"), ".zst")
			if matches, _ := path.Match(v.pattern, name); matches && files[name] == "" && k.root.Stat(dir+"/"+stored).IsFile() {
				files[name] = dir + "/" + stored
			}
		}
	}
	return files
}

// splitAMD returns the file as it is, since AMD's containers are joined whole.
func splitAMD(data []byte) [][]byte {
	if !bytes.HasPrefix(data, []byte("DMA\x00")) {
		return nil
	}
	return [][]byte{data}
}

// splitIntel checks each update's header, and that its words add up to zero.
func splitIntel(data []byte) (updates [][]byte) {
	const updateHeader, dataSizeAt, totalSizeAt, oldestSize = 48, 28, 32, 2048
	for len(data) > 0 {
		if len(data) < updateHeader || le.Uint32(data) != 1 {
			return nil
		}
		checked, total := updateHeader+int64(le.Uint32(data[dataSizeAt:])), int64(le.Uint32(data[totalSizeAt:]))
		if checked == updateHeader {
			checked, total = oldestSize, oldestSize
		}
		if checked > total || total > int64(len(data)) || checked%4 != 0 {
			return nil
		}
		var sum uint32
		for word := range slices.Chunk(data[:checked], 4) {
			sum += le.Uint32(word)
		}
		if sum != 0 {
			return nil
		}
		updates, data = append(updates, data[:total]), data[total:]
	}
	return updates
}
