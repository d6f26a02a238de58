package addon

import (
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// checkPodSecurity is where pods will be judged. It judges none yet.
func checkPodSecurity(prof *profile.Profile, version rke2.Version, rendered []Rendered) []profile.Finding {
	return nil
}
