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

// serveReport has the addresses at which clients find what is served.
type serveReport struct {
	URL            string         `json:"url"`
	Listen         string         `json:"listen"`
	Username       string         `json:"username,omitempty"`
	Bundles        []servedBundle `json:"bundles"`
	Charts         []servedChart  `json:"charts"`
	HelmRepository string         `json:"helmRepository,omitempty"`
	RegistriesYAML string         `json:"registriesYAML"`

	host, exampleImage string
	plainHTTP          bool
}

type servedBundle struct {
	Ref      string `json:"ref"`
	RepoFile string `json:"repoFile,omitempty"`
}

type servedChart struct {
	Ref     string `json:"ref"`
	Version string `json:"version"`
}

func describeServer(site *serve.Site, server serve.Server, bound *net.TCPAddr) serveReport {
	r := serveReport{Listen: bound.String(), Charts: []servedChart{}, host: bound.String(), plainHTTP: server.Certificate == nil}
	if bound.IP.IsUnspecified() {
		name, _ := os.Hostname()
		r.host = net.JoinHostPort(cmp.Or(name, "localhost"), strconv.Itoa(bound.Port))
	}
	r.URL = "https://" + r.host
	if r.plainHTTP {
		r.URL = "http://" + r.host
	}
	if server.Login != nil {
		r.Username = server.Login.User
	}
	r.addBundles(site.Bundles)
	for _, c := range site.Charts {
		r.HelmRepository = r.URL + "/" + serve.ChartsPath
		r.Charts = append(r.Charts, servedChart{"oci://" + r.host + "/" + serve.ChartsPath + "/" + strings.ToLower(c.Name), c.Version})
	}
	return r
}

func (r *serveReport) addBundles(offers []serve.Offer) {
	mirrors := map[string]string{}
	for _, offer := range offers {
		served := servedBundle{Ref: r.host + "/" + offer.Repository + ":" + offer.Tags[0]}
		if offer.RepoFile != "" {
			served.RepoFile = r.URL + offer.RepoFile
		}
		r.Bundles = append(r.Bundles, served)
		for _, image := range offer.Images {
			if ref, err := imageref.Parse(image.Ref); err == nil {
				mirrors[ref.Registry] = fmt.Sprintf("%q: {endpoint: [%q]}", ref.Registry, r.URL)
				if r.exampleImage == "" && ref.Tag != "" {
					r.exampleImage = r.host + "/" + ref.Repository + ":" + ref.Tag
				}
			}
		}
	}
	r.RegistriesYAML = "mirrors: {" + strings.Join(slices.Sorted(maps.Values(mirrors)), ", ") + "}"
}

// usage gives the commands with which clients use the server. Scripts read the address from its first row.
func (r *serveReport) usage(onLoopback bool) [][]string {
	plainPull, plainHelm := "", ""
	if r.plainHTTP {
		plainHelm = " --plain-http"
		if !onLoopback {
			plainPull = " --plain-http " + words.Shell(r.host)
		}
	}
	rows := [][]string{{"listening", r.URL}}
	if r.Username != "" {
		rows = append(rows, []string{"login", r.Username + ", on every route"})
	}
	for _, b := range r.Bundles {
		rows = append(rows, []string{"bundle", "bundler pull " + words.Shell(b.Ref) + " DIR --key PUB" + plainPull})
		if b.RepoFile != "" {
			rows = append(rows, []string{"packages", "dnf config-manager --add-repo " + words.Shell(b.RepoFile)})
		}
	}
	if r.exampleImage != "" {
		rows = append(rows, []string{"images", "such as " + r.exampleImage + "; all are listed at " + r.URL + "/v2/_catalog"})
	}
	rows = append(rows, []string{"registries.yaml", r.RegistriesYAML})
	if r.HelmRepository != "" {
		rows = append(rows, []string{"charts", "helm repo add bundler " + words.Shell(r.HelmRepository)})
	}
	for _, c := range r.Charts {
		rows = append(rows, []string{"chart", "helm pull " + words.Shell(c.Ref) + " --version " + words.Shell(c.Version) + plainHelm})
	}
	return rows
}
