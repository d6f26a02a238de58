package host

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestLiveGoesByInodeNotSpelling(t *testing.T) {
	f := newFixture(t, false, files{"link": "-> /", "file": ""})
	for root, want := range map[string]bool{"": true, "/usr/..": true, f.Root + "/link": true, f.Root: false, f.Root + "/new": false} {
		h, err := Open(root)
		must(t, err)
		if h.Live() != want {
			t.Errorf("Open(%q).Live() = %t", root, !want)
		}
	}
	_, err := Open(f.Root + "/file")
	says(t, err, "not a directory")
}

func TestFactsComeFromTheRootThenTheMachine(t *testing.T) {
	machine := newFixture(t, true, files{
		"etc/hostname":                               "# set at install\r\nmachine\r\n",
		"sys/class/net/lo/address":                   "00:00:00:00:00:00\n",
		"sys/class/net/tunl0/address":                "00:00:00:00\n",
		"sys/class/net/bonding_masters":              "bond0\n",
		"sys/class/net/bond0/address":                "52:54:00:00:00:0A\n",
		"sys/class/net/eth1":                         "-> ../../devices/eth1",
		"sys/devices/eth1/address":                   "52:54:00:00:00:0a\n",
		"sys/devices/eth1/bonding_slave/perm_hwaddr": "52:54:00:00:00:0b\n",
		"sys/class/dmi/id/sys_vendor":                "Dell Inc.\n",
	})
	want := inventory.Facts{
		Hostname: "machine", MACs: []string{"52:54:00:00:00:0a", "52:54:00:00:00:0b"},
		DMI: map[inventory.Fact]string{inventory.DMIVendor: "Dell Inc."},
	}
	if got := machine.factsOn(machine.Host); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	target := newFixture(t, false, files{"etc/hostname": "-> /etc/real", "etc/real": "target\n"})
	want.Hostname = "target"
	if got := target.factsOn(machine.Host); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestServicesAreLeftAloneUnderAnotherRoot(t *testing.T) {
	f := newFixture(t, false, files{rke2.CISSysctls: ""})
	must(t, f.Stop(t.Context()))
	must(t, f.Start(t.Context(), rke2.Server, true))
	f.ran()
}

func TestStartPreparesTheHostAndNeverBlocks(t *testing.T) {
	f := newFixture(t, true, files{rke2.CISSysctls: "", rke2.EtcdSysusers: "", "sys/fs/selinux/enforce": "1", "opt/cni/bin/x": ""})
	must(t, f.Start(t.Context(), rke2.Agent, false))
	f.ran("systemctl daemon-reload", "systemctl restart --no-block bundler-start.service")

	f.programs("sysctl", "systemd-sysusers", "restorecon")
	must(t, f.Start(t.Context(), rke2.Agent, true))
	f.ran("systemctl daemon-reload", "sysctl -p "+rke2.CISSysctls, "systemd-sysusers "+rke2.EtcdSysusers, "restorecon -R /opt/cni",
		"systemctl restart --no-block bundler-start.service", "systemctl try-restart --no-block rke2-agent.service")
}

func TestAFailureHoldsTheTailOfTheOutput(t *testing.T) {
	stub := filepath.Join(t.TempDir(), "stub")
	must(t, os.WriteFile(stub, []byte("#!/bin/sh\necho banner\nseq 100\necho \"$1 $CAUSE\" >&2\nexit 3\n"), 0o755))
	_, err := (&Host{Run: Exec}).output(t.Context(), Command{Program: stub, Args: []string{"disk"}, Env: []string{"CAUSE=full"}})
	says(t, err, "exit status 3", "100\n  disk full")
	if strings.Contains(err.Error(), "banner") {
		t.Errorf("the whole output is in %v", err)
	}
}

func TestSettingsAreReadAsRKE2ReadsThem(t *testing.T) {
	config, err := ParseConfig("config.yaml", "a: x\na+: [y1, 2]\na+: z\nb: first\nb: yes\nc:\nd: {e: f}\nday: 2025-01-01\n")
	must(t, err)
	want := rke2.Config{"a": rke2.List("x", "y1", "2", "z"), "b": rke2.Scalar("true"), "c": rke2.Scalar(""), "d": rke2.List(), "day": rke2.Scalar("2025-01-01")}
	if !reflect.DeepEqual(config, want) {
		t.Errorf("got %v, want %v", config, want)
	}
	for _, text := range []string{"", "# nothing", "hunter2"} {
		if config, err := ParseConfig("config.yaml", text); err != nil || len(config) > 0 {
			t.Errorf("%q gives %v, %v", text, config, err)
		}
	}
}
