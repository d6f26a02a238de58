package cli

import (
	"github.com/bundler/bundler/internal/artifact/diskfile"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/disk/recoverykey"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// readRecovery returns nil without --recovery-key-file.
func (o *flashOptions) readRecovery(con *cmdutil.Console) (*bootspec.Recovery, error) {
	switch o.recoveryFile {
	case "":
		return nil, nil
	case "-":
		return nil, failure.Input.Errorf("--recovery-key-file takes a file, which you keep to open the drive if its TPM fails; %s", recoverykey.NewKey)
	}
	return recoverykey.Read(o.recoveryFile, con.Stdin)
}

func (o *flashOptions) checkRecovery(con *cmdutil.Console, contents diskfile.Contents, recovery *bootspec.Recovery) error {
	switch {
	case contents.Encrypted == (recovery != nil):
	case recovery != nil:
		return failure.Input.Errorf("this disk of %s is not encrypted, so it cannot take a recovery key; leave out --recovery-key-file, or build it with os.encrypt", contents.Name)
	case o.spare:
		con.Warnf("this copy has no recovery key; once it has booted, add one with `bundler-node recovery-key FILE`")
	default:
		return failure.Input.Errorf("this disk of %s is encrypted, and without a recovery key its data is lost if the machine's TPM fails; %s, and pass it with --recovery-key-file",
			contents.Name, recoverykey.NewKey)
	}
	return nil
}
