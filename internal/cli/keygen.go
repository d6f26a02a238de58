package cli

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/pkg/sign"
)

type keyPair struct {
	private, public string
}

func keyPairAt(prefix string) keyPair { return keyPair{prefix + ".key", prefix + ".pub"} }

func newKeygen(con *cmdutil.Console) *cobra.Command {
	var prefix string
	cmd := &cobra.Command{
		Use:   "keygen",
		Short: "Make a signing key pair",
		Long: `Make a key pair in cosign's format. The password is COSIGN_PASSWORD; if that is
not set, it is asked for on a terminal, and is empty anywhere else.
An existing file is never replaced.`,
		Example: "  bundler keygen --output-key-prefix release",
		Args:    cmdutil.Takes(),
		RunE:    func(cmd *cobra.Command, _ []string) error { return runKeygen(cmd.Context(), con, prefix) },
	}
	cmd.Flags().StringVar(&prefix, "output-key-prefix", "cosign", "write `PREFIX`.key and PREFIX.pub")
	return cmdutil.AddJSON(cmd)
}

type keygenReport struct {
	PrivateKey  string `json:"privateKey"`
	PublicKey   string `json:"publicKey"`
	HasPassword bool   `json:"hasPassword"`
}

func runKeygen(ctx context.Context, con *cmdutil.Console, prefix string) error {
	if prefix == "" || strings.HasSuffix(prefix, "/") {
		return failure.Input.Errorf("--output-key-prefix needs a name, such as %srelease", prefix)
	}
	pair := keyPairAt(prefix)
	for _, path := range []string{pair.private, pair.public} {
		if _, err := os.Lstat(path); err == nil {
			return failure.Input.Errorf("%s already exists, and a key is never replaced; choose another --output-key-prefix", path)
		}
	}
	password, err := newPassword(ctx, con)
	if err != nil {
		return err
	}
	private, public, err := sign.GenerateKey(password)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(prefix), 0o700); err != nil {
		return failure.Input.Mark(err)
	}
	if err := createFile(pair.private, private, 0o600); err != nil {
		return err
	}
	if err := createFile(pair.public, public, 0o644); err != nil {
		return errors.Join(err, os.Remove(pair.private))
	}
	if len(password) == 0 {
		con.Warnf("%s has no password, so only its file mode protects it; %s sets one", pair.private, cmdutil.PasswordVariable)
	}
	return cmdutil.PrintResult(con, keygenReport{pair.private, pair.public, len(password) > 0}, [][]string{
		{"private key", pair.private, "keep it secret; sign with it"},
		{"public key", pair.public, "give it to the sites; verify with it"},
	})
}

func newPassword(ctx context.Context, con *cmdutil.Console) ([]byte, error) {
	password, err := con.Password(ctx, "Password for the new key")
	if err != nil {
		return nil, err
	}
	again, err := con.Password(ctx, "The same again")
	if err == nil && !bytes.Equal(password, again) {
		err = failure.Input.Errorf("the passwords differ; no key was made")
	}
	return password, err
}

// createFile writes a file that must not exist, and leaves none if it fails.
func createFile(path string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return failure.Input.Mark(err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
