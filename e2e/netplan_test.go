//go:build e2e

package e2e

import (
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/netplan"
	"github.com/bundler/bundler/internal/spec/profile"
)

// TestNetplanTakesTheSameFilesAndAgrees gives each file in testdata/netplan to the real netplan and, unchanged but for
// its indentation, to a profile. Every setting that netplan generates must be in our files too, and we may add only
// those that are listed here.
func TestNetplanTakesTheSameFilesAndAgrees(t *testing.T) {
	inputs := ocitest.Must(filepath.Glob("testdata/netplan/*.yaml"))
	if len(inputs) == 0 {
		t.Fatal("there are no inputs")
	}
	for _, input := range inputs {
		text := string(ocitest.Must(os.ReadFile(input)))
		pasted := filepath.Join(t.TempDir(), "edge.yaml")
		check(t, os.WriteFile(pasted, []byte("apiVersion: bundler/v1\nname: edge\nrke2: {version: 1.34.3}\ncluster:\n  "+strings.ReplaceAll(text, "\n", "\n  ")), 0o644))
		p, _, err := profile.Load(pasted)
		check(t, err)
		for renderer, ours := range map[string][]netplan.File{"networkd": p.Cluster.Network.Networkd(), "NetworkManager": p.Cluster.Network.NetworkManager()} {
			t.Run(path.Base(input)+"/"+renderer, func(t *testing.T) {
				root := t.TempDir()
				check(t, os.MkdirAll(root+"/etc/netplan", 0o755))
				check(t, os.WriteFile(root+"/etc/netplan/input.yaml", []byte(text+"  renderer: "+renderer+"\n"), 0o600))
				run(t, "netplan", "generate", "--root-dir", root)
				var theirs []netplan.File
				for _, name := range ocitest.Must(filepath.Glob(root + "/run/*/*/*netplan-*")) {
					theirs = append(theirs, netplan.File{Path: name, Text: string(ocitest.Must(os.ReadFile(name)))})
				}
				compareSettings(t, settingsOf(theirs), settingsOf(ours))
			})
		}
	}
}

var (
	// onlyNetplans are the settings that we leave out or change on purpose.
	onlyNetplans = regexp.MustCompile(strings.Join([]string{
		// These are defaults, and names of netplan's own.
		`WakeOnLan=off`, `wake-on-lan=0`, `ip6-privacy=0`, `LinkLocalAddressing=ipv6`, `connection (id|uuid)=`,
		// We set an MTU only in the .network file, and DHCP does not change one that is written.
		`(link|netdev) \w+ MTUBytes=`, `^eno3.link `, `^(eno3|bond0.50).network DHCP UseMTU=yes`,
		// We match a port by its MAC alone, so that it works even if it could not be renamed.
		`network Match Name=lan`, `connection interface-name=lan`,
		// These are netplan's words for a family that is not set up, and its DHCPv4 settings on a port with DHCPv6 alone.
		`ipv4 method=link-local`, `ipv6 method=ignore`, `^eth2.network DHCP `,
		// ignore-auto-routes covers this.
		`never-default=yes`,
	}, "|"))
	// onlyOurs are the settings that we add.
	onlyOurs = regexp.MustCompile(strings.Join([]string{
		`Match Type=ether`, `Match Kind=!\*`, `RequiredForOnline=`, `ConfigureWithoutCarrier=yes`, `Link MTUBytes=`,
		`LinkLocalAddressing=no`, `IPv6AcceptRA=`, `MIIMonitorSec=100ms`, `miimon=100`, `Mode=balance-rr`, `mode=balance-rr`, `STP=no`, `stp=no`,
		`DHCP (ClientIdentifier=mac|UseHostname=no|UseDomains=|UseMTU=no)`, `(DHCPv6|IPv6AcceptRA) `,
		`connection (id|uuid|autoconnect-\w+|multi-connect)=`, `ethernet mtu=`, `^left.* mac-address=`, `^eno3.* ignore-auto-dns=yes`,
		`ipv[46] (method=disabled|dns-priority|dns-search|dhcp-timeout|ra-timeout|dhcp-client-id|route-metric=100)`, `ipv6 method=(auto|link-local)`,
	}, "|"))

	settingsFile = regexp.MustCompile(`(?:netplan|bundler)-(.+\.(?:network|netdev|link|nmconnection))$`)
)

func compareSettings(t *testing.T, theirs, ours map[string]bool) {
	t.Helper()
	var agreed int
	for _, setting := range slices.Sorted(maps.Keys(theirs)) {
		if ours[setting] {
			agreed++
		} else if !onlyNetplans.MatchString(setting) {
			t.Errorf("only netplan has %s", setting)
		}
	}
	for _, setting := range slices.Sorted(maps.Keys(ours)) {
		if !theirs[setting] && !onlyOurs.MatchString(setting) {
			t.Errorf("only we have %s", setting)
		}
	}
	if t.Logf("%d settings agree", agreed); agreed == 0 {
		t.Error("nothing was compared")
	}
}

// settingsOf returns lines of the form "bond0.netdev Bond Mode=802.3ad", with each value in one spelling.
func settingsOf(files []netplan.File) map[string]bool {
	var lines []string
	var uuids []string
	for _, file := range files {
		name := settingsFile.FindStringSubmatch(file.Path)
		if name == nil {
			continue
		}
		var section, route string
		for line := range strings.Lines(file.Text) {
			key, value, isSetting := strings.Cut(strings.TrimSpace(line), "=")
			switch {
			case strings.HasPrefix(key, "["):
				section = strings.Replace(strings.Trim(key, "[]"), "DHCPv4", "DHCP", 1)
			case key == "uuid":
				uuids = append(uuids, value, strings.TrimSuffix(name[1], ".nmconnection"))
			case key == "Destination":
				route = value + " "
			}
			add := func(section, key, value string) {
				lines = append(lines, fmt.Sprintf("%s %s %s=%s", name[1], section, key, oneSpelling(key, value)))
			}
			// netplan passes gateway4 and gateway6 on as the managers' shorthands for a default route.
			router, _ := netip.ParseAddr(value)
			switch to := netplan.DefaultRoute(router).To.String(); {
			case key == "gateway":
				add(section, "route1", to+","+value)
			case key == "Gateway" && section == "Network":
				add("Route", to+" Destination", to)
				add("Route", to+" Gateway", value)
			case isSetting && section == "Route":
				add(section, route+key, value)
			case isSetting:
				add(section, key, value)
			}
		}
	}
	settings := map[string]bool{}
	for _, line := range lines {
		settings[strings.NewReplacer(uuids...).Replace(line)] = true
	}
	return settings
}

func oneSpelling(key, value string) string {
	if word, ok := map[string]string{"true": "yes", "false": "no"}[value]; ok {
		return word
	}
	fields := strings.Split(value, ",")
	if to, err := netip.ParsePrefix(fields[0]); err == nil && strings.HasPrefix(key, "route") {
		// netplan leaves out a router and a metric that are not given.
		defaults := map[bool][]string{true: {"", "0.0.0.0", "0"}, false: {"", "::", "1024"}}[to.Addr().Is4()]
		return strings.Join(append(fields, defaults[len(fields):]...), ",")
	}
	return value
}
