package cli

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"debug/elf"
	"errors"
	"os"
	"path/filepath"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/youmark/pkcs8"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/dev/standin/fakeos"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// standin base ARCH FILE [WITHOUT...] | encrypting ARCH FILE | program ARCH FILE | certificate NAME
func standin(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "certificate" {
		ts.Check(writeCertificate(ts.MkAbs(args[1])))
		return
	}
	arch := rke2.Arch(args[1])
	content := map[string][]byte{"base": fakeos.Tar(arch, args[3:]...), "encrypting": fakeos.EncryptingTar(arch), "program": fakeos.ELF(arch, elf.ET_EXEC)}[args[0]]
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), content, 0o755))
}

// writeCertificate writes prefix.crt, and prefix.key with the password "secret".
func writeCertificate(prefix string) error {
	key := ocitest.Must(rsa.GenerateKey(rand.Reader, 2048))
	cert := &x509.Certificate{Subject: pkix.Name{CommonName: filepath.Base(prefix)}}
	return errors.Join(
		writePEM(prefix+".key", "ENCRYPTED PRIVATE KEY", ocitest.Must(pkcs8.MarshalPrivateKey(key, []byte("secret"), nil))),
		writePEM(prefix+".crt", "CERTIFICATE", ocitest.Must(x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key))),
	)
}

// mounted FILE marks the data partition of a raw disk as the kernel does when it mounts it.
func mounted(ts *testscript.TestScript, _ bool, args []string) {
	file := ocitest.Must(os.OpenFile(ts.MkAbs(args[0]), os.O_RDWR, 0))
	table := ocitest.Must(gpt.Read(file, ocitest.Must(file.Stat()).Size()))
	_, err := file.WriteAt([]byte{1, 2, 3, 4}, table.Partitions[bootspec.Data].Offset+1024+0x2c)
	ts.Check(errors.Join(err, file.Close()))
}
