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

// addPackages offers each architecture's repository under the bundle's tags. It
// returns the path of the .repo file under the first, or nothing for a tarball install.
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
		// The node's own repository is called bundler, and this one may stand beside it.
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

// repoFile points a node's own settings at this server, by the name under which the client reached it.
func repoFile(r *http.Request, settings string) file {
	base := url.URL{Scheme: "http", Host: r.Host, Path: strings.TrimSuffix(r.URL.Path, repoFileName)}
	if r.TLS != nil {
		base.Scheme = "https"
	}
	settings = strings.ReplaceAll(settings, "file://"+bundle.RepoDir, base.String()+"$basearch")
	return file{"text/plain; charset=utf-8", heldBlob([]byte(settings))}
}
