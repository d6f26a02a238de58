package build

import (
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/spec/profile"
)

// checkPolicy refuses a policy key that would go unused too, since whoever gave it expects an encrypted disk.
func (k Keys) checkPolicy(p *profile.Profile, forDisks bool) error {
	switch needed, given := forDisks && p.OS != nil && p.OS.Encrypted, k.TPMPolicy != nil; {
	case needed == given:
		return nil
	case needed:
		return failure.Input.Errorf("os.encrypt needs --tpm-policy-key; %s, and keep it, since every update of these disks needs the same key", pcrpolicy.NewKey)
	case forDisks:
		return failure.Input.Errorf("--tpm-policy-key is for encrypted disks, and the profile lacks os.encrypt; set it to tpm, or leave out the key")
	}
	return failure.Input.Errorf("--tpm-policy-key is for encrypted disks, and this build makes no disk; add a disk format, such as --format raw")
}

func (k Keys) policyKey() string {
	if k.TPMPolicy == nil {
		return ""
	}
	return k.TPMPolicy.Key().PEM()
}
