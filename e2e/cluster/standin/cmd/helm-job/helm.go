package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// release is what helm status says. Its Version is 0 if there is none.
type release struct {
	Version     int
	Info        struct{ Status string }
	ApplyMethod string `json:"apply_method"`
}

func (j job) chart() string { return "/tmp/" + j.name + ".tgz" }

func helm(args ...string) error {
	fmt.Println("+ helm", strings.Join(args, " "))
	cmd := exec.Command("helm", args...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

// status takes any failure to mean that there is no release, as klipper-helm does.
func (j job) status() (current release) {
	output, _ := exec.Command("helm", "status", j.name, "--namespace", j.namespace, "--output", "json").Output()
	_ = json.Unmarshal(output, &current)
	return current
}

func (j job) uninstall() error {
	return helm("uninstall", j.name, "--namespace", j.namespace, "--wait")
}

// deploy runs helm install or helm upgrade.
func (j job) deploy(verb string, current release) error {
	args := slices.Concat([]string{verb}, j.flags, []string{j.name, j.chart()})
	if timeout := os.Getenv("TIMEOUT"); timeout != "" {
		args = append(args, "--timeout", timeout)
	}
	// Only v0.13 writes this label. But the one real controller, which plays every release, repeats the Job until it is there.
	if hash := os.Getenv("CONFIG_HASH"); hash != "" {
		args = append(args, "--labels", "helmcharts.helm.cattle.io/configHash="+hash)
	}
	if j.hasRetry {
		args = append(args, applyFlags(current)...)
	}
	files, _ := filepath.Glob("/config/*.yaml")
	for _, file := range files {
		args = append(args, "--values", file)
	}
	return helm(args...)
}

// applyFlags leaves a release that Helm 3 installed on client-side apply, where there are no conflicts to force.
func applyFlags(current release) (flags []string) {
	serverSide, force := os.Getenv("SERVER_SIDE"), os.Getenv("FORCE_CONFLICTS")
	if serverSide == "auto" && current.Version == 0 {
		serverSide = "true"
	}
	if serverSide == "auto" && current.ApplyMethod != "ssa" && force == "true" {
		force = "false"
	}
	if serverSide != "" {
		flags = append(flags, "--server-side="+serverSide)
	}
	if force != "" {
		flags = append(flags, "--force-conflicts="+force)
	}
	return flags
}
