package nodecli

import (
	"github.com/spf13/cobra"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/disk/recoverykey"
	"github.com/bundler/bundler/internal/node/encryption"
	"github.com/bundler/bundler/internal/node/firstboot"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// recoveryResult is the output of recovery-key --json.
type recoveryResult struct {
	// Devices are the data partition and the volumes that the key now opens.
	Devices []string `json:"devices"`
}

func newRecoveryKey(con *cmdutil.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recovery-key FILE",
		Short: "Add or replace the recovery key of an encrypted node",
		Long: `Make the key in FILE the recovery key of this node's data partition and volumes.
Any earlier recovery key no longer opens them. FILE can be - for standard input.

Keep the key away from the node. It is asked for on the console if the TPM does not
open the data partition, and cryptsetup accepts it on any machine.`,
		Example: "  ssh admin@a1 sudo bundler-node recovery-key - <recovery.key",
		Args:    cmdutil.Takes("FILE"),
		RunE:    func(_ *cobra.Command, args []string) error { return setRecoveryKey(con, args[0]) },
	}
	cmdutil.AddJSON(cmd)
	return cmd
}

func setRecoveryKey(con *cmdutil.Console, path string) error {
	recovery, err := recoverykey.Read(path, con.Stdin)
	if err != nil {
		return err
	}
	h, err := host.Open("/")
	if err != nil {
		return err
	}
	key, err := encryption.OfRoot(h.Chroot())
	if err != nil {
		return err
	}
	if key == nil {
		return failure.Input.Errorf("this node is not encrypted, so it takes no recovery key; to encrypt it, flash a disk that was built with os.encrypt")
	}
	booted, err := firstboot.ReadBooted(h.Chroot())
	if err != nil {
		return err
	}
	devices, err := encryption.ReplaceRecovery(booted.Devices[bootspec.Data], recovery)
	if err != nil {
		return err
	}
	if con.JSON {
		return cmdutil.PrintJSON(con, recoveryResult{devices})
	}
	return con.Table([][]string{{"recovery key", "opens " + words.List(devices)}})
}

func encryptionRows(status *encryption.Status) [][]string {
	if status == nil {
		return nil
	}
	rows := [][]string{{"encryption", "TPM, with the policy key " + words.Either(status.PolicyKeys)}, {"recovery key", "set"}}
	if len(status.PolicyKeys) == 0 {
		rows[0][1] = "no key is sealed to the TPM; the next boot asks for the recovery key"
	}
	if !status.RecoveryKey {
		rows[1][1] = encryption.NoRecovery
	}
	return rows
}
