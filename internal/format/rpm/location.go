package rpm

import (
	"net/url"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// FileURL returns the address of a location in the repository at repoURL. As in dnf, an xml:base takes the place of
// repoURL and is a directory, with or without a final slash. A relative one starts from repoURL.
func FileURL(repoURL, base, location string) (string, error) {
	file := (&url.URL{Path: "/" + location}).EscapedPath()
	base = strings.TrimSpace(base)
	if base == "" {
		return repoURL + file, nil
	}
	const remedy = "make the repository again with another --baseurl or none, or download the package and give its path in rpm.packages"
	repo, repoErr := url.Parse(repoURL + "/")
	// The base is quoted only once it is known to hold no password or token.
	dir, err := url.Parse(base)
	switch {
	case err != nil || repoErr != nil:
		return "", failure.Input.Errorf("the xml:base of %s is not a valid URL; %s", location, remedy)
	case dir.Scheme != "" && dir.Scheme != "https" && dir.Scheme != "http":
		return "", failure.Input.Errorf("the xml:base of %s is a %.20s: URL, and only https: and http: are followed; %s", location, dir.Scheme, remedy)
	case dir.User != nil || strings.ContainsAny(base, "?#"):
		return "", failure.Input.Errorf("the xml:base of %s holds a login, a query or a fragment, which a lock cannot record; %s", location, remedy)
	}
	dir = repo.ResolveReference(dir)
	if dir.Hostname() == "" {
		return "", failure.Input.Errorf("the xml:base of %s names no host; %s", location, remedy)
	}
	return strings.TrimRight(dir.String(), "/") + file, nil
}
