package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/disk/secureboot"
)

const secureBootPasswordVariable = "BUNDLER_SECURE_BOOT_PASSWORD"

// secureBootFlags name the key that firmware is to trust.
type secureBootFlags struct{ key, cert string }

func (f *secureBootFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.key, "secure-boot-key", "", "sign what firmware starts with the RSA key in `FILE` or env://NAME; its password is $"+secureBootPasswordVariable)
	flags.StringVar(&f.cert, "secure-boot-cert", "", "the certificate of that key, in `FILE` or env://NAME")
}

// check refuses empty values too, so that an unset variable in a script cannot give an unsigned disk.
func (f *secureBootFlags) check(cmd *cobra.Command, forDisks bool) error {
	switch {
	case !cmd.Flags().Changed("secure-boot-key") && !cmd.Flags().Changed("secure-boot-cert"):
		return nil
	case f.key == "" || f.cert == "":
		return cmdutil.UsageError(cmd, "Secure Boot needs both --secure-boot-key and --secure-boot-cert, each with a value")
	case !forDisks:
		return cmdutil.UsageError(cmd, "--secure-boot-key signs disks, and this build makes none; add a disk format, such as --format raw")
	}
	return nil
}

// load returns nil if no key was given.
func (f *secureBootFlags) load(ctx context.Context, con *cmdutil.Console) (*secureboot.Signer, error) {
	if f.key == "" {
		return nil, nil
	}
	signer, err := secureboot.Load(f.key, f.cert, func() ([]byte, error) {
		return con.PasswordFrom(ctx, secureBootPasswordVariable, "Password for "+f.key)
	})
	if errors.Is(err, secureboot.ErrPassword) {
		return nil, fmt.Errorf("%w; set %s to its password", err, secureBootPasswordVariable)
	}
	return signer, err
}
