package rpm

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
)

// capabilityNames is indexed by the kernel's capability numbers.
var capabilityNames = strings.Fields(`chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap
	linux_immutable net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio sys_chroot
	sys_ptrace sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease audit_write
	audit_control setfcap mac_override mac_admin syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore`)

var (
	capabilityClause = regexp.MustCompile(`^([a-z_,]*)((?:[-+=][eip]*)+)$`)
	capabilityAction = regexp.MustCompile(`[-+=][eip]*`)
)

// encodeCapabilities converts the text form of cap_from_text(3) to a revision 2 security.capability attribute.
func encodeCapabilities(text string) (attribute string, ok bool) {
	sets := map[rune]uint64{}
	for clause := range strings.FieldsSeq(strings.ToLower(text)) {
		match := capabilityClause.FindStringSubmatch(clause)
		if match == nil {
			return "", false
		}
		var named uint64
		for name := range strings.SplitSeq(match[1], ",") {
			switch bit := slices.Index(capabilityNames, strings.TrimPrefix(name, "cap_")); {
			case match[1] == "" || name == "all":
				named = 1<<len(capabilityNames) - 1
			case bit < 0:
				return "", false
			default:
				named |= 1 << bit
			}
		}
		for _, action := range capabilityAction.FindAllString(match[2], -1) {
			for _, set := range "eip" {
				if listed := strings.ContainsRune(action, set); listed && action[0] != '-' {
					sets[set] |= named
				} else if listed || action[0] == '=' {
					sets[set] &^= named
				}
			}
		}
	}
	permitted, inheritable := sets['p'], sets['i']
	if permitted|inheritable == 0 {
		return "", true
	}
	const revision2 = 2 << 24
	var data []byte
	for _, word := range []uint64{revision2 | min(sets['e'], 1), permitted, inheritable, permitted >> 32, inheritable >> 32} {
		data = binary.LittleEndian.AppendUint32(data, uint32(word))
	}
	return string(data), true
}
