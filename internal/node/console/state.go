package console

import (
	"context"
	"strings"
	"time"

	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/generation"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/node/slot"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// State is the part of a banner that takes more than a few small files to read. Its texts are for people.
type State struct {
	// Node has the role, the profile and the site.
	Node []string `json:"node,omitempty"`
	RKE2 string   `json:"rke2"`
	// Root has a line for a trial, a fallback, and whatever the next boot changes.
	Root []string `json:"root,omitempty"`
	// changing means that RKE2 is on its way up or down.
	changing bool
}

func readState(ctx context.Context, h *host.Host) (s State) {
	active, err := generation.Active(h)
	if active != nil {
		s.Node = []string{string(active.Role) + " of " + active.Name}
		if active.Site != "" {
			s.Node = append(s.Node, "site "+active.Site)
		}
	}
	switch {
	case firstboot.Failure(h) != "":
		// First boot's notice follows the banner.
		s.RKE2 = "held back, for the reason below"
	case err != nil:
		s.RKE2 = "unknown: " + err.Error()
	case active == nil:
		s.RKE2 = "not set up; see `journalctl -u bundler-first-boot`"
	default:
		s.RKE2, s.changing = serviceState(ctx, h, active.Role)
		s.RKE2 = active.RKE2.String() + ", " + s.RKE2
	}
	s.Root = rootState(ctx, h)
	return s
}

func serviceState(ctx context.Context, h *host.Host, role rke2.Role) (_ string, changing bool) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	printed, err := h.Run(ctx, host.Command{Program: "systemctl", Args: []string{"show", "--property=ActiveState,SubState,NRestarts,Job", role.Unit()}, Parsed: true})
	if err != nil {
		return "unknown, since systemd does not answer", true
	}
	unit := map[string]string{}
	for line := range strings.Lines(string(printed)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		unit[key] = value
	}
	if unit["ActiveState"] == "active" {
		return "running", false
	}
	if held := generation.Held(h); held != nil && role == rke2.Server {
		return "held back: " + held.Error(), false
	}
	switch state := unit["ActiveState"]; {
	// A unit that keeps restarting gets one text for all its states, so that the prompt is not drawn again and again.
	case state == "failed", state == "activating" && (unit["SubState"] == "auto-restart" || unit["NRestarts"] != "0"):
		return "failing to start; see `journalctl -u " + strings.TrimSuffix(role.Unit(), ".service") + "`", state != "failed"
	case state == "deactivating":
		return "stopping", true
	case state == "activating", unit["Job"] != "":
		return "starting", true
	}
	return "stopped", false
}

func rootState(ctx context.Context, h *host.Host) (lines []string) {
	if h.Has(bootspec.DataDir + "/" + bootspec.ResetOrder) {
		lines = append(lines, "the next boot resets this node")
	}
	if !generation.OnDisk(h) {
		return lines
	}
	moves, err := slot.ReadMoves(ctx, h)
	if err != nil {
		return append(lines, "unknown: "+err.Error())
	}
	if moves.OnTrial {
		lines = append(lines, "on trial, and kept only if the node becomes healthy")
	}
	if moves.Pending != nil {
		lines = append(lines, "the next boot starts "+moves.Pending.String())
	}
	if moves.Fallback != nil {
		lines = append(lines, "fell back from "+moves.Fallback.From.String()+": "+moves.Fallback.Reason)
	}
	return lines
}
