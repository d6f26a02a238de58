package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/ship/serve"
	"github.com/bundler/bundler/internal/spec/imageref"
)

// serveUsage gives the commands with which clients use the server. Scripts read the address from its first row.
func serveUsage(site *serve.Site, server serve.Server, bound *net.TCPAddr) [][]string {
	host := bound.String()
	if bound.IP.IsUnspecified() {
		name, _ := os.Hostname()
		host = net.JoinHostPort(cmp.Or(name, "localhost"), strconv.Itoa(bound.Port))
	}
	base, plainPull, plainHelm := "https://"+host, "", ""
	if server.Certificate == nil {
		base, plainHelm = "http://"+host, " --plain-http"
		if !bound.IP.IsLoopback() {
			plainPull = " --plain-http " + words.Shell(host)
		}
	}

	rows := [][]string{{"listening", base}}
	if server.Login != nil {
		rows = append(rows, []string{"login", server.Login.User + ", on every route"})
	}
	mirrors, example := map[string]string{}, ""
	for _, offer := range site.Bundles {
		rows = append(rows, []string{"bundle", "bundler pull " + words.Shell(host+"/"+offer.Repository+":"+offer.Tags[0]) + " DIR --key PUB" + plainPull})
		if offer.RepoFile != "" {
			rows = append(rows, []string{"packages", "dnf config-manager --add-repo " + words.Shell(base+offer.RepoFile)})
		}
		for _, image := range offer.Images {
			if ref, err := imageref.Parse(image.Ref); err == nil {
				mirrors[ref.Registry] = fmt.Sprintf("%q: {endpoint: [%q]}", ref.Registry, base)
				if example == "" && ref.Tag != "" {
					example = host + "/" + ref.Repository + ":" + ref.Tag
				}
			}
		}
	}
	if example != "" {
		rows = append(rows, []string{"images", "such as " + example + "; all are listed at " + base + "/v2/_catalog"})
	}
	rows = append(rows, []string{"registries.yaml", "mirrors: {" + strings.Join(slices.Sorted(maps.Values(mirrors)), ", ") + "}"})
	if len(site.Charts) > 0 {
		rows = append(rows, []string{"charts", "helm repo add bundler " + words.Shell(base+"/"+serve.ChartsPath)})
	}
	for _, c := range site.Charts {
		address := "oci://" + host + "/" + serve.ChartsPath + "/" + strings.ToLower(c.Name)
		rows = append(rows, []string{"chart", "helm pull " + words.Shell(address) + " --version " + words.Shell(c.Version) + plainHelm})
	}
	return rows
}
