package host

import (
	"context"
	"errors"
	"slices"

	"github.com/bundler/bundler/internal/spec/rke2"
)

// Outlook is a node as a switch will leave it.
type Outlook struct {
	Role  rke2.Role
	Files Files
	// Changed lists the files that the generation brings with new content.
	Changed []string
	// Unstoppable marks a switch that must go on whatever is found, and that may run before the network is up.
	// The network is then left alone, and every fault is a warning.
	Unstoppable bool
	// Network is used only if the node is live.
	Network Network
}

// CheckOutlook returns, all at once, whatever would keep RKE2 from starting or from joining its cluster with the
// configuration that it will have. It writes nothing.
func (h *Host) CheckOutlook(ctx context.Context, o Outlook) (warnings []string, err error) {
	var f findings
	config, err := ReadConfig(o.Files)
	if err != nil {
		f.errors = append(f.errors, err)
	} else {
		if h.Live() && !o.Unstoppable {
			checkAddresses(config, o.Network, &f)
			h.checkJoin(ctx, config, o, &f)
		}
		checkFamilies(config, &f)
		h.checkNamedFiles(config, o, &f)
	}
	if o.Unstoppable {
		for _, fault := range f.errors {
			f.warn("%v", fault)
		}
		return f.warnings, nil
	}
	return f.warnings, errors.Join(append(f.errors, ctx.Err())...)
}

func checkFamilies(config rke2.Config, f *findings) {
	if family := config.MissingFamily(); family != "" {
		f.refuse("cluster-cidr has an %s network, and node-ip has no such address, so RKE2 would not start; give the node one address for each pod network in cluster.nodes", family)
	}
}

// joined reports whether RKE2 has made this node part of a cluster.
func (h *Host) joined(s settings) bool {
	return h.Chroot().Has(s.DataDir+"/agent/client-kubelet.crt") || h.Chroot().Has(s.db("etcd/member"))
}

func (h *Host) checkNamedFiles(config rke2.Config, o Outlook, f *findings) {
	var lackedBefore []namedFile
	if present, err := ReadConfig(presentFiles{h}); err == nil && h.joined(settingsOf(present)) {
		lackedBefore = missingFiles(present, o.Role, presentFiles{h})
	}
	for _, file := range missingFiles(config, o.Role, o.Files) {
		state := "is not on this node"
		if h.Chroot().Has(file.path) {
			state = "is removed by this switch"
		}
		report := f.refuse
		// Another root may be completed later, and a node that already runs without the file gets no worse.
		if !h.Live() || file.otherwise != "" && slices.Contains(lackedBefore, file) {
			report = f.warn
		}
		report("%s names %s, which %s, so %s; put the file there, add it to the profile's files, or correct the setting",
			file.setting, file.path, state, file.consequence())
	}
}
