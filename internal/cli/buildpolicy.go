package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/disk/pcrpolicy"
	"github.com/bundler/bundler/internal/disk/secureboot"
)

const tpmPolicyPasswordVariable = "BUNDLER_TPM_POLICY_PASSWORD"

// tpmPolicyFlag names the key whose kernel images a node's TPM is to trust.
type tpmPolicyFlag string

func (f *tpmPolicyFlag) register(flags *pflag.FlagSet) {
	flags.StringVar((*string)(f), "tpm-policy-key", "", "for os.encrypt, sign the TPM policy with the RSA-2048 key in `FILE` or env://NAME; its password is $"+tpmPolicyPasswordVariable)
}

// load returns nil if no key was given.
func (f *tpmPolicyFlag) load(ctx context.Context, con *cmdutil.Console) (*pcrpolicy.Signer, error) {
	ref := string(*f)
	if ref == "" {
		return nil, nil
	}
	signer, err := pcrpolicy.Load(ref, func() ([]byte, error) {
		return con.PasswordFrom(ctx, tpmPolicyPasswordVariable, "Password for "+ref)
	})
	if errors.Is(err, secureboot.ErrPassword) {
		return nil, fmt.Errorf("%w; set %s to its password", err, tpmPolicyPasswordVariable)
	}
	return signer, err
}

func encryptionRow(policyKeyID string) []string {
	return []string{"encryption", "TPM, with the policy key " + policyKeyID}
}
