package generation

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func TestSettingsAreJudgedAsTheSwitchWillLeaveThem(t *testing.T) {
	if testing.Short() {
		t.Skip("sets up and upgrades many nodes")
	}
	t.Parallel()
	const dropIn, resolv = rke2.ConfigFile + ".d/50-dns.yaml", "/etc/dns/resolv.conf"
	type edits = []func(*draft)
	names, brings := withSetting("resolv-conf", resolv), withFile(resolv, "nameserver 192.0.2.53")
	link := func(d *draft) { d.add(layout.Entry{Path: resolv, Type: layout.Symlink, Link: "../real.conf"}) }
	for name, c := range map[string]struct {
		own           map[string]string
		before, after edits
		warns         string
	}{
		"nobody has it":             {after: edits{names}, warns: "which is not on this node"},
		"the host has it":           {own: map[string]string{resolv: ""}, after: edits{names}},
		"the bundle brings it":      {after: edits{names, brings}},
		"the bundle drops it":       {before: edits{names, brings}, after: edits{names}, warns: "which is removed by this switch"},
		"the host's comes back":     {own: map[string]string{resolv: "mine"}, before: edits{names, brings}, after: edits{names}},
		"a link that leads nowhere": {after: edits{names, link}, warns: "which is not on this node"},
		"a link to a new file":      {after: edits{names, link, withFile("/etc/real.conf", "x")}},
		"a folder that is a link":   {after: edits{withSetting("resolv-conf", "/srv/resolv.conf"), withFile("/linked/resolv.conf", "x")}},
		"a new drop-in":             {after: edits{withFile(dropIn, "resolv-conf: "+resolv)}, warns: resolv},
		"a drop-in that goes":       {before: edits{withFile(dropIn, "resolv-conf: "+resolv)}},
		"the host's drop-in wins":   {own: map[string]string{dropIn: "resolv-conf: ''"}, after: edits{names}},
		"a new registries.yaml":     {after: edits{withFile(rke2.RegistriesFile, "configs: {r: {tls: {ca_file: /ca.pem}}}")}, warns: "/ca.pem"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write("/srv/.keep", "")
			m.must(os.Symlink("/srv", m.at("/linked")))
			for name, content := range c.own {
				m.write(name, content)
			}
			if c.before != nil {
				m.apply(pack(t, "v1.34.1", c.before...))
			}
			next := pack(t, "v1.34.2", c.after...)
			for _, mode := range []func(*Options){func(o *Options) { o.DryRun = true }, func(o *Options) { o.StageOnly = true }, func(*Options) {}} {
				m.apply(next, mode)
				said := strings.Join(slices.DeleteFunc(m.warnings, func(w string) bool { return !strings.Contains(w, "put the file there") }), "\n")
				if (said == "") != (c.warns == "") || !strings.Contains(said, c.warns) {
					t.Errorf("it warned %q, not %q", said, c.warns)
				}
			}
		})
	}
}
