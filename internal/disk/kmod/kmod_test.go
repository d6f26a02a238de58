package kmod

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"
)

const version1 = `{"version":1,"always":["ext4"],"modules":{
	"ext4":{"before":["crc32c_intel","jbd2"]}, "crc32c_intel":{}, "jbd2":{"before":["ext4"]},
	"sdhci_pci":{"aliases":["pci:v*d*bc08sc0[4-5]*"],"after":["late"]}, "late":{},
	"mmc_block":{"aliases":["mmc:block"]}, "uas":{"aliases":["usb:*"]}, "nvme":{"aliases":["pci:v*bc01sc08*"]}}}`

func TestModulesLoadOnceInOrderAsDevicesAppear(t *testing.T) {
	t.Parallel()
	root := fstest.MapFS{
		IndexFile:                      {Data: []byte(version1)},
		"sys/bus/pci/devices/a/uevent": {Data: []byte("PCI_CLASS=80501\nMODALIAS=pci:v1d2/x bc08sc05i01\n")},
		"sys/bus/usb/devices/b/uevent": {Data: []byte("MODALIAS=usb:v1\n")},
	}
	var loaded []string
	l, err := Open(root, `quiet mmc-block.x="a b" modprobe.blacklist=other,uas mmc_block.y=1`+"\n", func(file, options string) error {
		name := strings.TrimSuffix(strings.TrimPrefix(file, "modules/"), ".ko")
		loaded = append(loaded, strings.TrimSpace(name+" "+options))
		switch name {
		case "crc32c_intel":
			return errors.New("refused")
		case "sdhci_pci":
			root["sys/bus/mmc/devices/c/uevent"] = &fstest.MapFile{Data: []byte("MODALIAS=mmc:block\n")}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	l.LoadAlways()
	if first, second, third := l.Scan(), l.Scan(), l.Scan(); !first || !second || third {
		t.Errorf("new devices in three scans: %v, %v, %v", first, second, third)
	}
	if got := strings.Join(loaded, ", "); got != `crc32c_intel, jbd2, ext4, sdhci_pci, late, mmc_block x="a b" y=1` {
		t.Error(got)
	}
	if err := l.Failures(); err == nil || err.Error() != "the module crc32c_intel did not load: refused" {
		t.Error(err)
	}
}

func TestAnIndexOfAnotherVersionIsRefused(t *testing.T) {
	t.Parallel()
	if _, err := Open(fstest.MapFS{IndexFile: {Data: []byte(`{"version":2}`)}}, "", nil); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Error(err)
	}
}

func TestChosenDriversLoadInTheirOrderAndLeaveTheRestToScan(t *testing.T) {
	t.Parallel()
	root := fstest.MapFS{
		IndexFile: {Data: []byte(`{"version":1,"modules":{"ahci":{"aliases":["pci:a"]}, "lpc_ich":{"aliases":["pci:b"]},
			"i6300esb":{"aliases":["pci:c"]}, "hpwdt":{"aliases":["pci:d"]}, "iTCO_wdt":{"aliases":["platform:iTCO_wdt"]}}}`)},
	}
	for _, device := range []string{"a", "b", "c"} {
		root["sys/bus/pci/devices/"+device+"/uevent"] = &fstest.MapFile{Data: []byte("MODALIAS=pci:" + device + "\n")}
	}
	var loaded []string
	l, err := Open(root, "", func(file, _ string) error {
		loaded = append(loaded, strings.TrimSuffix(strings.TrimPrefix(file, "modules/"), ".ko"))
		if file == File("lpc_ich") {
			root["sys/bus/platform/devices/tco/uevent"] = &fstest.MapFile{Data: []byte("MODALIAS=platform:iTCO_wdt\n")}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	l.LoadMatching([]string{"hpwdt", "i6300esb", "lpc_ich", "iTCO_wdt"})
	loaded = append(loaded, "then")
	l.Scan()
	if got := strings.Join(loaded, " "); got != "i6300esb lpc_ich iTCO_wdt then ahci" {
		t.Error(got)
	}
}
