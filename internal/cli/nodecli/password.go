package nodecli

import (
	"io"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/spec/password"
)

// PasswordHelp is the description of the --password-file flag.
const PasswordHelp = "let root log in on the console with the password, or its hash, in `FILE`; - is standard input"

// ReadPassword reads the value of --password-file. Its errors do not quote the path, which may be the password by
// mistake. tokenPath is the value of --token-file.
func ReadPassword(path, tokenPath string, stdin io.Reader) (password.Hash, error) {
	if path == "-" && tokenPath == "-" {
		return "", failure.Input.Errorf("--password-file and --token-file cannot both read standard input; put one of them in a file")
	}
	source, err := userfile.OpenSecret(path, stdin)
	if err != nil {
		return "", failure.Input.Errorf("--password-file cannot be opened (%w); it takes the name of a file that holds the password", err)
	}
	defer source.Close()
	data, err := bytesize.ReadAll(source, password.MaxFileSize)
	if err != nil {
		return "", failure.Input.Errorf("--password-file cannot be read (%w); it must hold the password alone, or its hash", err)
	}
	hash, err := password.Parse(data, "")
	if err != nil {
		return "", failure.Input.Errorf("--password-file %w", err)
	}
	return hash, nil
}
