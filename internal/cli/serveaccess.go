package cli

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/cli/cmdutil"
	"github.com/bundler/bundler/internal/ship/serve"
)

const (
	servePasswordVariable = "BUNDLER_SERVE_PASSWORD"
	maxPassword           = 4096
)

// accessFlags say who may read from serve. No flag takes the password, since every user of a machine can see a command line.
type accessFlags struct {
	certFile, keyFile  string
	user, passwordFile string
}

func (a *accessFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&a.certFile, "tls-cert", "", "serve HTTPS with the certificate, and then its chain, in this PEM `FILE`")
	flags.StringVar(&a.keyFile, "tls-key", "", "the certificate's private key, in a PEM `FILE`")
	flags.StringVar(&a.user, "username", "", "demand a login as `NAME`, with the password from --password-file or $"+servePasswordVariable)
	flags.StringVar(&a.passwordFile, "password-file", "", "read the password from `FILE`; - is standard input")
}

func (a *accessFlags) certificate() (*tls.Certificate, error) {
	switch {
	case a.certFile == "" && a.keyFile == "":
		return nil, nil
	case a.certFile == "" || a.keyFile == "":
		return nil, failure.Input.Errorf("--tls-cert and --tls-key go together; pass both")
	}
	pair, err := tls.LoadX509KeyPair(a.certFile, a.keyFile)
	if err != nil {
		return nil, failure.Input.Errorf("--tls-cert and --tls-key: %w; give a certificate and its unencrypted key, each in a PEM file", err)
	}
	return &pair, nil
}

func (a *accessFlags) login(stdin io.Reader) (*serve.Login, error) {
	password := os.Getenv(servePasswordVariable)
	switch {
	case a.user == "" && a.passwordFile == "" && password == "":
		return nil, nil
	case a.user == "":
		return nil, failure.Input.Errorf("there is a password, from --password-file or %s, but no user; pass --username", servePasswordVariable)
	case strings.Contains(a.user, ":"):
		return nil, failure.Input.Errorf("--username cannot hold a colon; put the password in --password-file or %s", servePasswordVariable)
	case a.passwordFile != "":
		var err error
		if password, err = readPassword(a.passwordFile, stdin); err != nil {
			return nil, err
		}
	}
	if password == "" {
		return nil, failure.Input.Errorf("--username needs a password; put one in --password-file or %s", servePasswordVariable)
	}
	return &serve.Login{User: a.user, Password: password}, nil
}

// readPassword keeps path out of its errors, since a user may have passed the password itself there.
func readPassword(path string, stdin io.Reader) (string, error) {
	source, err := userfile.OpenSecret(path, stdin)
	if err != nil {
		return "", failure.Input.Errorf("--password-file cannot be opened (%w); it takes the name of a file that holds the password", err)
	}
	defer source.Close()
	data, err := textfile.Read(source, maxPassword)
	if err != nil && !errors.Is(err, bytesize.ErrTooLarge) {
		return "", failure.Input.Errorf("--password-file: %w", err)
	}
	password := strings.TrimRight(string(data), "\r\n")
	if err != nil || strings.ContainsAny(password, "\r\n\x00") {
		return "", failure.Input.Errorf("--password-file must hold the password alone, on one line of up to %d bytes", maxPassword)
	}
	return password, nil
}

func warnOfExposure(con *cmdutil.Console, server serve.Server, bound *net.TCPAddr) {
	switch {
	case bound.IP.IsLoopback():
	case server.Login == nil:
		con.Warnf("anyone who reaches %s can read the bundles, with their add-ons' values; pass --username to demand a login", bound)
	case server.Certificate == nil:
		con.Warnf("the password and the bundles cross the network unencrypted; pass --tls-cert and --tls-key")
	}
}
