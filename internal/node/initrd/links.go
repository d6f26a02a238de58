package initrd

import (
	"fmt"
	"strings"
)

// linkRulesFile comes before udev's own 60-persistent-storage.rules, which makes the links in /dev/disk.
const linkRulesFile = "/run/udev/rules.d/59-bundler-drive.rules"

// linkRules makes the links by label and by UUID lead to the booted drive, since every copy of an image has the same.
// Where udev knows the flag, other copies get no such link, so none leads there even for a moment. The priority settles
// it elsewhere.
func linkRules(booted string) string {
	return fmt.Sprintf(`SUBSYSTEM!="block", GOTO="bundler_end"
KERNELS==%q, OPTIONS+="link_priority=100", GOTO="bundler_end"
ENV{PARTNAME}=="bundler-esp|bundler-root-[ab]|bundler-data", ENV{UDEV_DISABLE_PERSISTENT_STORAGE_BLKID_FLAG}="1"
LABEL="bundler_end"
`, strings.TrimPrefix(booted, "/dev/"))
}
