package netplan

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Option is one of the parameters of a bond or a bridge.
type Option struct {
	Key, Doc string
	// Choices lists the values of an option that is a word.
	Choices []string
	// Most is set for an option that is a number. Unit is set too if that is a time.
	Least, Most int64
	Unit        time.Duration

	// networkd and keyFile are the option's names in the two managers.
	networkd, keyFile string
	// modes lists the bond's modes in which the option works, or is nil for all.
	modes []string
}

// The keys of the options that have rules of their own.
const (
	Mode         = "mode"
	Primary      = "primary"
	MIIInterval  = "mii-monitor-interval"
	ARPInterval  = "arp-interval"
	ARPTargets   = "arp-ip-targets"
	STP          = "stp"
	failOverMAC  = "fail-over-mac-policy"
	forwardDelay = "forward-delay"
	gratuitous   = "gratuitous-arp"
)

var (
	lacpModes    = []string{"802.3ad"}
	primaryModes = []string{"active-backup", "balance-tlb", "balance-alb"}
	arpModes     = []string{"balance-rr", "active-backup", "balance-xor", "broadcast"}
)

const ms, hour = time.Millisecond, 3_600_000

var bondOptions = []Option{
	{Key: Mode, Doc: "How the bond uses its ports. Default: balance-rr.", networkd: "Mode", keyFile: "mode",
		Choices: []string{"active-backup", "802.3ad", "balance-rr", "balance-xor", "broadcast", "balance-tlb", "balance-alb"}},
	{Key: MIIInterval, Doc: "Milliseconds between checks of each port's link. Default: 100, unless arp-interval is set.",
		networkd: "MIIMonitorSec", keyFile: "miimon", Most: hour, Unit: ms},
	{Key: "up-delay", Doc: "Milliseconds before a port that has a link is used.", networkd: "UpDelaySec", keyFile: "updelay", Most: hour, Unit: ms},
	{Key: "down-delay", Doc: "Milliseconds before a port that lost its link is given up.", networkd: "DownDelaySec", keyFile: "downdelay", Most: hour, Unit: ms},
	{Key: Primary, Doc: "The member to prefer.", keyFile: "primary", modes: primaryModes},
	{Key: "primary-reselect-policy", Doc: "When the primary takes over again.", networkd: "PrimaryReselectPolicy", keyFile: "primary_reselect",
		Choices: []string{"always", "better", "failure"}},
	{Key: failOverMAC, Doc: "Whether the ports share the bond's MAC address.", networkd: "FailOverMACPolicy", keyFile: "fail_over_mac",
		Choices: []string{"none", "active", "follow"}},
	{Key: gratuitous, Doc: "How many announcements follow a failover.", networkd: "GratuitousARP", keyFile: "num_grat_arp", Least: 1, Most: 255},
	{Key: "lacp-rate", Doc: "How often the switch is asked to send LACP packets.", networkd: "LACPTransmitRate", keyFile: "lacp_rate",
		Choices: []string{"slow", "fast"}, modes: lacpModes},
	{Key: "ad-select", Doc: "How the active aggregator is chosen.", networkd: "AdSelect", keyFile: "ad_select",
		Choices: []string{"stable", "bandwidth", "count"}, modes: lacpModes},
	{Key: "min-links", Doc: "How many ports must have a link for the bond to have one.", networkd: "MinLinks", keyFile: "min_links", Most: MaxDevices},
	{Key: "transmit-hash-policy", Doc: "How a packet's port is chosen.", networkd: "TransmitHashPolicy", keyFile: "xmit_hash_policy",
		Choices: []string{"layer2", "layer2+3", "layer3+4", "encap2+3", "encap3+4"}},
	{Key: ARPInterval, Doc: "Milliseconds between ARP probes, which take the place of link checks.", networkd: "ARPIntervalSec", keyFile: "arp_interval",
		Most: hour, Unit: ms, modes: arpModes},
	{Key: ARPTargets, Doc: "Up to 16 IPv4 addresses to probe.", networkd: "ARPIPTargets", keyFile: "arp_ip_target", modes: arpModes},
	{Key: "arp-validate", Doc: "On which ports the answers to probes are checked.", networkd: "ARPValidate", keyFile: "arp_validate",
		Choices: []string{"none", "active", "backup", "all"}, modes: arpModes},
	{Key: "arp-all-targets", Doc: "How many targets must answer.", networkd: "ARPAllTargets", keyFile: "arp_all_targets",
		Choices: []string{"any", "all"}, modes: arpModes},
}

var bridgeOptions = []Option{
	{Key: STP, Doc: "Whether to run the spanning tree protocol. Default: true if any parameter is set.", networkd: "STP", keyFile: "stp"},
	{Key: "priority", Doc: "The bridge's priority in the spanning tree.", networkd: "Priority", keyFile: "priority", Least: 1, Most: math.MaxUint16},
	{Key: forwardDelay, Doc: "Seconds that a port listens, and then learns, before it forwards.", networkd: "ForwardDelaySec", keyFile: forwardDelay, Most: 30, Unit: time.Second},
	{Key: "hello-time", Doc: "Seconds between hello packets.", networkd: "HelloTimeSec", keyFile: "hello-time", Least: 1, Most: 10, Unit: time.Second},
	{Key: "max-age", Doc: "Seconds for which a hello packet counts.", networkd: "MaxAgeSec", keyFile: "max-age", Least: 6, Most: 40, Unit: time.Second},
	{Key: "ageing-time", Doc: "Seconds for which a MAC address is remembered.", networkd: "AgeingTimeSec", keyFile: "ageing-time", Most: 1_000_000, Unit: time.Second},
}

// Options lists the parameters that a device of this kind takes.
func (k Kind) Options() []Option {
	return slices.Clone(map[Kind][]Option{Bond: bondOptions, Bridge: bridgeOptions}[k])
}

// Number reads the value of an option that is a number, and returns it in the option's unit. A time may end in s or ms.
func (o Option) Number(text string) (string, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if d, notTime := time.ParseDuration(text); o.Unit != 0 && strings.HasSuffix(text, "s") && notTime == nil && d%o.Unit == 0 {
		n, err = int64(d/o.Unit), nil
	}
	if err != nil || n < o.Least || n > o.Most {
		unit := map[time.Duration]string{ms: " of milliseconds", time.Second: " of seconds"}[o.Unit]
		return "", fmt.Errorf("%.40q is not a whole number%s from %d to %d", text, unit, o.Least, o.Most)
	}
	return strconv.FormatInt(n, 10), nil
}

// on reports whether a numeric parameter is set and is not 0.
func (d Device) on(key string) bool { return d.Parameters[key] != "" && d.Parameters[key] != "0" }

// WithDefaults returns a bond's or a bridge's parameters, with those added on which the two managers would differ.
// Unlike netplan, it turns on link monitoring, without which a bond never fails over.
func (k Kind) WithDefaults(given map[string]string) map[string]string {
	all := map[string]string{}
	switch k {
	case Bond:
		all[Mode] = "balance-rr"
		if !(Device{Parameters: given}).on(ARPInterval) {
			all[MIIInterval] = "100"
		}
	case Bridge:
		all[STP] = strconv.FormatBool(len(given) > 0)
	default:
		return nil
	}
	maps.Copy(all, given)
	return all
}
