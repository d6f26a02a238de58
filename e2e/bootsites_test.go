//go:build e2e && longboot

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	licenceFile = "/etc/app/licence"
	// fleetProfile takes os.version.
	fleetProfile = `os: {version: %d}
sites: [sites]
secrets: [{name: licence, path: ` + licenceFile + `}]
addons: [{name: app, chart: ./chart, values: {greeting: hello, version: v%[1]d}}]
files: [{path: /usr/local/share/whoami, template: true, content: "{{ .Node.Name }} of {{ .Site.Name }}\n"}]
`
)

// fleetSite is a site with one node.
type fleetSite struct{ name, address, greeting string }

func (s fleetSite) node() string    { return s.name + "-1" }
func (s fleetSite) licence() string { return "the licence that only " + s.name + " has" }

func (s fleetSite) flags(out string) []string {
	return []string{"--site", out + "/sites/" + s.name + ".site", "--secrets", "secrets-" + s.name, "--node", s.node()}
}

// writeFleet saves the chart of fleetProfile, and each site with its secrets.
func (w *diskWorkspace) writeFleet(sites ...fleetSite) {
	files := map[string]string{
		"chart/Chart.yaml":          "{apiVersion: v2, name: app, version: 1.0.0}\n",
		"chart/templates/data.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {text: {{ print .Values.greeting .Values.version | quote }}}\n",
	}
	for _, s := range sites {
		files["secrets-"+s.name+"/licence"] = s.licence()
		files["sites/"+s.name+".yaml"] = fmt.Sprintf(`apiVersion: bundler/site/v1
name: %s
cluster: {nodes: [{name: %s, bootstrap: true, address: %s/24}]}
rke2: {config: {tls-san: [k8s.%[1]s.example.com]}}
addons: [{name: app, values: {greeting: %[4]s}}]
`, s.name, s.node(), s.address, s.greeting)
	}
	for name, text := range files {
		check(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
		w.write(name, text)
	}
}

// expectSite checks that the guest is the node of the site.
func (g *guest) expectSite(s fleetSite) {
	g.t.Helper()
	g.sh("for i in $(seq 60); do [ \"$(ip -o -4 address show scope global | grep -o '192.0.2.[0-9]*/')\" = " + s.address + "/ ] && exit; sleep 1; done; ip -o address; exit 1")
	g.expect(fmt.Sprintf("hostname; cat %s /usr/local/share/whoami; grep greeting %s/app.yaml; stat -c 'mode %%a' %s; cat %[3]s; echo; bundler-node status --check", rke2.ConfigFile, layout.ManifestsDir, licenceFile),
		"^"+s.node()+"$", "^node-ip: .?"+s.address, "k8s."+s.name+".example.com", "^"+s.node()+" of "+s.name+"$",
		"greeting: "+s.greeting, "^mode 600$", "^"+s.licence()+"$", "^active .*, site "+s.name+", revision")
}

// put copies a small file of the workspace to the guest.
func (g *guest) put(w *diskWorkspace, name, target string) {
	g.t.Helper()
	g.sh("echo " + base64.StdEncoding.EncodeToString(ocitest.Must(os.ReadFile(w.path(name)))) + " | base64 -d >" + target)
}

func TestLongOneDiskImageBecomesANodeOfEitherSite(t *testing.T) {
	berlin, oslo := fleetSite{"berlin", "192.0.2.10", "moin"}, fleetSite{"oslo", "192.0.2.20", "hei"}
	w := newDiskWorkspace(t, rke2.AMD64)
	w.writeFleet(berlin, oslo)
	w.run(w.diskArgs(fmt.Sprintf(fleetProfile, 1), "raw", "out")...)
	w.run(w.diskArgs(fmt.Sprintf(fleetProfile, 2), "raw", "v2")...)
	run(t, "install", "-d", "-m", "777", w.path("stick"))
	w.run("export", "v2/update", "--since", "out/update", "-o", "stick/v2.tar")
	machines, guests := map[fleetSite]machine{}, map[fleetSite]*guest{}
	for _, s := range []fleetSite{berlin, oslo} {
		disk := w.flash(w.built("out", ".raw"), s.name+".raw", s.flags("out")...)
		if !espHolds(t, disk, s.licence()) {
			t.Errorf("flash has not put the secret of %s on the ESP", s.name)
		}
		m := machine{name: s.node(), disk: disk, nics: []nic{{mac: serverMAC}}}
		if s == berlin {
			m.extra = stickDrive(w)
		}
		machines[s], guests[s] = m, m.powerOn(t)
	}
	moved := fleetSite{"berlin", "192.0.2.11", "servus"}
	w.writeFleet(moved)
	w.run(w.diskArgs(fmt.Sprintf(fleetProfile, 1), "oci", "renewed")...)

	for s, g := range guests {
		g.await(`rke2 stand-in: server is ready|Failed to start|emergency mode`)
		g.expectSite(s)
		if espHolds(t, w.path(s.name+".raw"), s.licence()) {
			t.Errorf("the secret of %s is still on its ESP", s.name)
		}
	}
	guests[oslo].cutPower()

	t.Log("berlin renews its site file, and rolls it back, with no reboot")
	g := guests[berlin]
	g.put(w, "renewed/sites/berlin.site", "/run/berlin.site")
	g.put(w, "renewed/sites/oslo.site", "/run/oslo.site")
	g.expect("! bundler-node apply --site /run/oslo.site && ! bundler-node apply --site /run/berlin.site", "belongs to the site berlin", "if you mean it, pass --reconfigure")
	g.expect("bundler-node apply --site /run/berlin.site --reconfigure", "^active .*site berlin, revision 2")
	g.expectSite(moved)
	g.await(`(?s)(server is ready.*){2}`)
	g.expect("bundler-node rollback", "^active .*site berlin, revision 1")
	g.expectSite(berlin)
	g.await(`(?s)(server is ready.*){3}`)

	t.Log("berlin upgrades with no new site file, and passes its trial")
	g.sh(mountStick)
	reboot(g, "bundler-node upgrade --reboot "+stick+"/v2.tar")
	g = machines[berlin].powerOn(t)
	g.await(`rke2 stand-in: server is ready|Failed to start|emergency mode`)
	g.expect("bundler-node health --upgraded --wait 3m; cat "+layout.ManifestsDir+"/app.yaml", "^healthy$", "version: v2")
	g.expectSite(berlin)
}
