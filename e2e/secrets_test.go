//go:build e2e

package e2e

import "testing"

func TestKeysAsRealProgramsWriteThemStopABuild(t *testing.T) {
	w := newWorkspace(t)
	key, certificate := w.path("key.pem"), w.path("certificate.pem")
	run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-subj", "/CN=site", "-nodes", "-keyout", key, "-out", certificate)
	openssl := func(name string, args ...string) { run(t, "openssl", append(args, "-out", w.path(name))...) }
	openssl("locked.p12", "pkcs12", "-export", "-inkey", key, "-in", certificate, "-passout", "pass:word")
	openssl("plain.p12", "pkcs12", "-export", "-inkey", key, "-in", certificate, "-passout", "pass:", "-keypbe", "NONE", "-certpbe", "NONE")
	openssl("locked.pem", "pkcs8", "-topk8", "-in", key, "-passout", "pass:word")
	openssl("locked.der", "pkcs8", "-topk8", "-in", key, "-passout", "pass:word", "-outform", "DER")
	openssl("plain.der", "pkey", "-in", key, "-outform", "DER")
	openssl("trust.p12", "pkcs12", "-export", "-nokeys", "-in", certificate, "-passout", "pass:word")
	openssl("public.der", "pkey", "-in", key, "-pubout", "-outform", "DER")
	openssl("certificate.der", "x509", "-in", certificate, "-outform", "DER")
	run(t, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", w.path("ssh"))

	copying := func(name string) []string {
		return w.buildArgs(profileHead + "files: [{path: /etc/site/" + name + ", from: " + name + "}]\n")
	}
	for _, name := range []string{"key.pem", "locked.p12", "plain.p12", "locked.pem", "locked.der", "plain.der", "ssh"} {
		w.rejects(copying(name), "secret/files/etc/site/"+name+"/private-key")
	}
	for _, name := range []string{"certificate.pem", "trust.p12", "public.der", "certificate.der", "ssh.pub"} {
		w.run(copying(name)...)
	}
}
