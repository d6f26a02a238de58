package profile_test

import (
	"reflect"
	"regexp"
	"testing"

	"github.com/bundler/bundler/internal/spec/bootspec"
)

func TestTheInstallRule(t *testing.T) {
	for text, want := range map[string]bootspec.Rule{
		"": {},
		"device: [sda, /dev/nvme*n1, /dev/mmcblk0, /dev/cciss/c0d0]": {DriveRule: bootspec.DriveRule{Devices: []string{"/dev/sda", "/dev/nvme*n1", "/dev/mmcblk0", "/dev/cciss/c0d0"}}},
		"controller: ['00:1F.2', 'pci-0000:03:00.0', '0000:04:*']":   {DriveRule: bootspec.DriveRule{Controllers: []string{"0000:00:1f.2", "0000:03:00.0", "0000:04:*"}}},
		"model: DELLBOSS VD, serial: [00123, 1e10, 0x1f]":            {DriveRule: bootspec.DriveRule{Models: []string{"DELLBOSS VD"}, Serials: []string{"00123", "1e10", "0x1f"}}},
		"transport: [nvme, usb], minSize: 1GB, maxSize: 1T":          {DriveRule: bootspec.DriveRule{Transports: []bootspec.Transport{bootspec.NVMe, bootspec.USB}, Removable: true, MinSize: 1e9, MaxSize: 1 << 40}},
		"wipe: data, removable: true":                                {WipeData: true, DriveRule: bootspec.DriveRule{Removable: true}},
		"wipe: [node], then: poweroff":                               {WipeNode: true, PowerOff: true},
		"wipe: [node, data], then: reboot":                           {WipeNode: true, WipeData: true},
	} {
		if got := mustLoad(t, minimal+"os: {install: {"+text+"}}").OS.Install; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v", text, got)
		}
	}
	for text, want := range map[string]string{
		"device: /dev/disk/by-id/ata-X": "without udev", "device: /dev/sda1": "partition", "device: nvme0n1p2": "partition", "device: 'C:'": "kernel's name",
		"controller: ahci": "PCI address", "transport: sas": "scsi", `model: "a\nb"`: "one line",
		"serial: ''": "empty", "serial: []": "empty", "model: [a, ' ']": "empty", "transport: []": "empty",
		"minSize: 200": "with its unit", "minSize: 2T, maxSize: 1T": "no disk could fit", "transport: usb, removable: false": "counts as removable",
		"wipe: true": "node", "then: halt": "poweroff", "serail: a": "serial",
	} {
		_, _, err := load(t, minimal+"os: {install: {"+text+"}}")
		if err == nil || !regexp.MustCompile(`^p\.yaml:4:\d+: os\.install[^\n]*`+want+`[^\n]*$`).MatchString(err.Error()) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestOnlyWholeSerialNumbersLetAnInstallerWipe(t *testing.T) {
	for rule, refused := range map[string]bool{
		"wipe: data":                   true,
		"wipe: node":                   true,
		"wipe: data, device: /dev/sda": true,
		"wipe: data, transport: nvme, maxSize: 512GB": true,
		"wipe: data, controller: '0000:03:00.0'":      true,
		"wipe: data, model: PERC H730":                true,
		"wipe: data, serial: '*'":                     true,
		"wipe: [node, data], serial: [A1, 'S4EV*']":   true,
		"wipe: [node, data], serial: [A1, A2]":        false,
		"wipe: data, serial: A1, model: 'Samsung*'":   false,
		"device: /dev/sda":                            false,
	} {
		text := minimal + "os: {install: {" + rule + "}}\n"
		if err := mustLoad(t, text).CheckInstaller(); (err != nil) != refused {
			t.Errorf("%s: %v", rule, err)
		}
		if err := mustLoad(t, text+"waive: disk/wipe").CheckInstaller(); err != nil {
			t.Errorf("%s, waived: %v", rule, err)
		}
	}
}
