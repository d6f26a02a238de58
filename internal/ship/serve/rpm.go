package serve

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/pkg/layout"
)

const (
	repoFileName = "bundler.repo"
	maxRepoFile  = 64 << 10
)

var repoHeading = regexp.MustCompile(`(?m)^\[bundler\]\nname=.*$`)

// addPackages serves each architecture's RPM repository under each of the bundle's tags. It returns the URL path of the
// first tag's .repo file, or "" for a bundle without packages.
func (s *Site) addPackages(ctx context.Context, name string, tags []string, platforms []*bundle.Platform, layers *repository) (string, error) {
	first := platforms[0]
	i := slices.IndexFunc(first.Entries, func(e bundle.Entry) bool {
		return strings.HasSuffix(e.Path, "repos.d/"+repoFileName) && e.Size <= maxRepoFile
	})
	if first.RPM == nil || i < 0 {
		return "", nil
	}
	var settings []byte
	err := first.Contents(ctx, first.Entries[i:i+1], func(_ bundle.Entry, r io.Reader) (err error) {
		settings, err = io.ReadAll(r)
		return err
	})
	if err != nil {
		return "", err
	}
	for _, tag := range tags {
		// The ID must differ from "bundler", which is the node's local repository.
		dir, id := "/rpm/"+name+"/"+tag+"/", "bundler-"+strings.TrimSuffix(name+"-"+tag, "-"+oci.DefaultTag)
		s.repoFiles[dir+repoFileName] = repoHeading.ReplaceAllLiteralString(string(settings), "["+id+"]\nname=Packages of the bundle "+name+":"+tag)
		for _, p := range platforms {
			for _, entry := range p.Entries {
				within, ok := strings.CutPrefix(entry.Path, bundle.RepoDir+"/")
				content := layers.blobs[entry.Digest]
				if entry.Size == 0 {
					content = heldBlob(nil)
				}
				if ok && entry.Type == layout.File && content != nil {
					s.files[dir+p.Arch.RPM()+"/"+within] = file{"application/octet-stream", content}
				}
			}
		}
	}
	return "/rpm/" + name + "/" + tags[0] + "/" + repoFileName, nil
}

// repoFile rewrites a node's .repo file to point at this server, under the host name that the client used.
func repoFile(r *http.Request, settings string) file {
	base := url.URL{Scheme: "http", Host: r.Host, Path: strings.TrimSuffix(r.URL.Path, repoFileName)}
	if r.TLS != nil {
		base.Scheme = "https"
	}
	settings = strings.ReplaceAll(settings, "file://"+bundle.RepoDir, base.String()+"$basearch")
	return file{"text/plain; charset=utf-8", heldBlob([]byte(settings))}
}
