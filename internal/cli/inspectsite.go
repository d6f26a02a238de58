package cli

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/artifact/site"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/siteview"
	"github.com/bundler/bundler/internal/spec/inventory"
)

func (o *inspectOptions) runSite(con *cmdutil.Console, path string) error {
	f, err := site.Read(path)
	if err != nil {
		return err
	}
	if flags := o.documents(); flags != nil {
		return failure.Input.Errorf("a site file has nothing for %s to print; inspect a bundle of %s", flags[0], f.Profile)
	}
	if len(o.keys) > 0 {
		return failure.Input.Errorf("inspect does not check who signed a site file; `bundler verify` does")
	}
	r := siteview.Describe(f)
	if o.json {
		return cmdutil.PrintJSON(con, r)
	}
	rows := [][]string{
		{"name", r.Name}, {"kind", r.Kind}, {"profile", r.Profile}, {"revision", strconv.Itoa(r.Revision)}, {"digest", string(r.Digest)},
		{"join address", r.Server}, {"default role", string(r.Role)}, {"labels", labelsText(f.Cluster.Labels)}, {"labels removed", words.List(f.UnsetLabels)},
	}
	rows = slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
	add := func(label string, lines []siteview.Line) {
		for _, line := range lines {
			rows = append(rows, []string{label, line.Name + " = " + line.Shown()})
		}
	}
	for _, node := range f.Cluster.Nodes {
		rows = append(rows, []string{"node", nodeText(node)})
		add("node setting", siteview.Settings(node.Name+": ", node.Config, node.UnsetConfig...))
		for _, d := range node.Network {
			rows = append(rows, []string{"node network", node.Name + ": " + d.ID + " = " + d.String()})
		}
	}
	for _, d := range r.Network {
		rows = append(rows, []string{"network", d.ID + " = " + d.String()})
	}
	add("setting", siteview.Settings("", f.Config, f.UnsetConfig...))
	add("value", siteview.Values(&f.Site))
	for _, image := range r.Images {
		rows = append(rows, []string{"needs image", image.Ref + ", for " + image.Source})
	}
	for _, file := range r.Files {
		rows = append(rows, []string{"replaces", file.Path})
	}
	var signers []oci.Signer
	for _, signature := range r.Signatures {
		signers = append(signers, oci.Signer{KeyID: signature.KeyID})
	}
	return con.Table(append(rows, signaturesRow(signers, nil)))
}

func nodeText(node inventory.Node) string {
	facts := []string{string(node.Role)}
	if node.Bootstrap {
		facts = append(facts, "bootstrap")
	}
	for _, address := range node.Addresses() {
		facts = append(facts, address.String())
	}
	if node.Gateway.IsValid() {
		facts = append(facts, "gateway "+node.Gateway.String())
	}
	for _, fact := range [][2]string{{"MAC", node.MAC}, {"labels", labelsText(node.Labels)}, {"taints", strings.Join(node.Taints, " ")}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+" "+fact[1])
		}
	}
	return node.Name + ": " + strings.Join(facts, ", ")
}

func labelsText(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, " ")
}
