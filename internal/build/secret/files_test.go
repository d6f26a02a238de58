package secret_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base32"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/buildtest"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/sign"
)

const (
	environment = "/etc/default/rke2-server"
	dropIn      = "/etc/rancher/rke2/config.yaml.d/a.yaml"
)

func copying(path string) string { return smallest + "files: [{path: " + path + ", from: source}]" }

func TestAPrivateKeyInAFileIsRefusedInEveryForm(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	ec := ocitest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	signing, public, err := sign.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	body := strings.Split(key, "\n")[1]
	rsaKey := armoured("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(ocitest.Must(rsa.GenerateKey(rand.Reader, 1024))))
	p := buildtest.New(t, smallest)
	for name, content := range map[string]string{
		"PKCS 8":           key,
		"RSA":              rsaKey,
		"EC":               armoured("EC PRIVATE KEY", ocitest.Must(x509.MarshalECPrivateKey(ec))),
		"OpenSSH":          string(pem.EncodeToMemory(ocitest.Must(ssh.MarshalPrivateKey(ec, "")))),
		"signing key":      string(signing),
		"with headers":     "-----BEGIN DSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n" + body[8:] + "\n-----END DSA PRIVATE KEY-----\n",
		"OpenPGP":          armoured("PGP PRIVATE KEY BLOCK", keyDER[4:]),
		"PuTTY":            "PuTTY-User-Key-File-3: ssh-ed25519\nPrivate-Lines: 1\n" + body[8:] + "\n",
		"OpenVPN":          "-----BEGIN OpenVPN Static key V1-----\n" + hex.EncodeToString(keyDER[16:32]) + "\n-----END OpenVPN Static key V1-----\n",
		"age":              "# created: 2026-01-01T00:00:00Z\nAGE-SECRET-KEY-1" + base32.StdEncoding.EncodeToString(keyDER[13:]) + "\n",
		"after a public":   string(public) + key,
		"CRLF and BOM":     "\ufeff" + strings.ReplaceAll(key, "\n", "\r\n"),
		"UTF-16":           utf16(unicode.BigEndian, unicode.UseBOM, key),
		"UTF-16, no mark":  utf16(unicode.LittleEndian, unicode.IgnoreBOM, key),
		"escaped":          "printf " + quoted(string(signing)),
		"commented out":    "# " + strings.ReplaceAll(string(signing), "\n", "\n# "),
		"base64":           "blob " + encoded(string(signing)),
		"wrapped, twice":   regexp.MustCompile(`.{76}`).ReplaceAllString(encoded(encoded(string(signing))), "$0\r\n"),
		"DER":              string(keyDER),
		"in binary":        "\x00\xff\x01" + key,
		"across two parts": strings.Repeat("\x00", 1<<20-40) + string(signing) + strings.Repeat("\x00", 17<<20),
		"after much text":  strings.Repeat("a line of text\n", 1200_000) + string(signing),
	} {
		t.Run(name, func(t *testing.T) {
			p.Write("source", content)
			refused(t, p, copying("/etc/a"), "secret/files/etc/a/private-key")
		})
	}
}

func TestOtherSecretsInAFileAreRefusedByName(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	const login = "http://me:" + word + "@proxy:3128"
	p := buildtest.New(t, smallest)
	for i, c := range []struct{ path, content, name string }{
		{environment, "A=b\nRKE2_TOKEN=" + word, "RKE2_TOKEN"},
		{environment, "\ufeffRKE2_TOKEN=" + word + "\r\n", "RKE2_TOKEN"},
		{environment, utf16(unicode.LittleEndian, unicode.UseBOM, "RKE2_TOKEN="+word+"\r\n"), "RKE2_TOKEN"},
		{environment, "RKE2_TOKEN=\\\r\n" + word, "RKE2_TOKEN"},
		{environment, "HTTP_PROXY=http://me:\\\n" + word + "@proxy", "HTTP_PROXY"},
		{"/etc/a.service.d/a.conf", "[Service]\nExecStart=rke2 server \\\n  --token \\\n  " + word, "token"},
		{"/etc/a.ini", "folder=C:\\\npassword=" + word, "password"},
		{environment, "RKE2_TOKEN = letters", "RKE2_TOKEN"},
		{environment, "# RKE2_TOKEN=" + word, "RKE2_TOKEN"},
		{environment, "export RKE2_AGENT_TOKEN='" + word + "'", "RKE2_AGENT_TOKEN"},
		{environment, "AWS_SECRET_ACCESS_KEY=/" + word, "AWS_SECRET_ACCESS_KEY"},
		{environment, "RKE2_DATASTORE_ENDPOINT=mysql://me:" + word + "@tcp(db:3306)/a", "RKE2_DATASTORE_ENDPOINT"},
		{environment, "CONTAINERD_HTTPS_PROXY=\"" + login + "\"", "CONTAINERD_HTTPS_PROXY"},
		{environment, "https_proxy=me:" + word + "@proxy:3128", "https_proxy"},
		{environment, "HTTP_PROXY=http://me@corp:a/b#" + word + "@proxy", "HTTP_PROXY"},
		{"/etc/a.service.d/a.conf", "[Service]\nEnvironment=\"A=\" \"RKE2_TOKEN=" + word + "\"", "RKE2_TOKEN"},
		{"/etc/a.service.d/a.conf", "[Service]\nEnvironment=A=b HTTP_PROXY=" + login, "HTTP_PROXY"},
		{"/etc/a.service.d/a.conf", "[Service]\nEnvironment=\"http_proxy=me:" + word + "@proxy\"", "http_proxy"},
		{"/etc/a.service.d/a.conf", "[Service]\nExecStart=rke2 server --token " + word, "token"},
		{environment, "HTTP_PROXY='http://me:12/ " + word + "@proxy'", "HTTP_PROXY"},
		{"/etc/rancher/rke2/config.bak", "etcd-s3-secret-key: " + word, "etcd-s3-secret-key"},
		{"/etc/a.repo", "[a]\npassword=" + word, "password"},
		{"/etc/config.toml", "  password = \"" + word + "\"", "password"},
		{"/etc/netrc", "machine a login me password " + word, "password"},
		{"/etc/a.sh", "#!/bin/sh\ncurl 'https://a/b?x=1&sig=" + word + "'", "url"},
		{"/etc/a", "K10" + strings.Repeat("ab", 32) + "::server:" + word, "token"},
		{dropIn, "\ufefftoken: " + word + "\r\n", "token"},
		{dropIn, utf16(unicode.LittleEndian, unicode.UseBOM, "{debug: true, agent-token+: 1234}"), "agent-token"},
		{dropIn, "etcd-s3-secret-key: " + word, "etcd-s3-secret-key"},
		{dropIn, "etcd-s3-session-token: " + word, "etcd-s3-session-token"},
		{dropIn, "etcd-s3-proxy: me:" + word + "@proxy", "etcd-s3-proxy"},
		{dropIn, "etcd-s3-proxy: " + login, "etcd-s3-proxy"},
		{dropIn, "datastore-endpoint: 'postgres://me:$A " + word + "@db/a'", "datastore-endpoint"},
		{dropIn, "datastore-endpoint: postgres://db/a?password=" + word, "datastore-endpoint"},
		{dropIn, "etcd-extra-env: [A=b, 'HTTPS_PROXY=" + login + "']", "etcd-extra-env/HTTPS_PROXY"},
		{"/etc/mirrors", "configs: {'r:5000': {auth: {username: me, password: " + word + "}}}", "configs/r_5000/auth/password"},
		{"/etc/mirrors", "configs: {r: {auth: {auth: " + encoded(word) + "}}}", "configs/r/auth/auth"},
		{"/etc/mirrors", "configs: {r: {auth: {identity_token: " + word + "}}}", "configs/r/auth/identity_token"},
		{"/etc/docker", `{"auths": {"r": {"auth": "` + encoded(word) + `"}}}`, "auths/r/auth"},
		{"/etc/kubeconfig", "{apiVersion: v1, users: [{name: me, user: {client-key-data: " + encoded(key) + "}}]}", "users/me/user/client-key-data/private-key"},
		{"/etc/jwks.json", `{"keys": [{"kty": "OKP", "crv": "Ed25519", "x": "AQAB", "d": "` + encoded(string(keyDER[16:])) + `"}]}`, "keys/private-key"},
		{"/etc/a.jwk", `{"kty": "OKP", "crv": "Ed25519", "x": "AQAB", "d": "` + encoded(string(keyDER[16:])) + `"}`, "private-key"},
		{"/etc/a.yaml", "a: b\n# " + strings.ReplaceAll(key, "\n", "\n# "), "private-key"},
		{"/opt/site.tgz", packed(map[string]string{"tls.key": key}), "chart/tls.key/private-key"},
		{"/opt/site.zip", zipped("env", "RKE2_TOKEN="+word), "env/RKE2_TOKEN"},
	} {
		t.Run(fmt.Sprint(i, " ", c.name), func(t *testing.T) {
			p.Write("source", c.content)
			refused(t, p, copying(c.path), "secret/files"+c.path+"/"+c.name)
		})
	}
}

func TestOrdinaryFilesPass(t *testing.T) {
	t.Parallel()
	ec := ocitest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate := ocitest.Must(x509.CreateCertificate(rand.Reader, template, template, ec.Public(), ec))
	p := buildtest.New(t, smallest)
	profile := smallest + "files:\n"
	for path, content := range map[string]string{
		"/etc/ca.pem":  armoured("CERTIFICATE", certificate),
		"/etc/a.jwk":   `{"kty": "OKP", "crv": "Ed25519", "x": "AQAB"}`,
		"/etc/ca.der":  string(certificate),
		"/etc/a.pub":   armoured("PUBLIC KEY", ocitest.Must(x509.MarshalPKIXPublicKey(ec.Public()))),
		"/etc/ssh.pub": string(ssh.MarshalAuthorizedKey(ocitest.Must(ssh.NewPublicKey(ec.Public())))),
		"/etc/sample":  "-----BEGIN RSA PRIVATE KEY-----\n" + strings.Repeat("x", 64) + "\n-----END RSA PRIVATE KEY-----\n" + armoured("CERTIFICATE", certificate),
		environment: "HTTP_PROXY=http://proxy:3128\nNO_PROXY=.svc,10.0.0.0/8\nRKE2_TOKEN=\nRKE2_TOKEN_FILE=/etc/elsewhere\n" +
			"# HTTPS_PROXY=http://user:password@proxy:3128\n# RKE2_TOKEN=<token>\nTOKEN_TTL=15m\nTLS_SECRET=site-tls\nUSE_TOKEN=true\n",
		"/etc/a.conf": "[Service]\nEnvironment=\"RKE2_TOKEN=\" \"A=b\"\nEnvironment=RKE2_TOKEN= B=c\nExecStart=a --token ${TOKEN} --password-file /etc/a\n" +
			"ExecStartPre=a --token \\\n  ${TOKEN} --password \\\n  --debug\nEnvironment=RKE2_TOKEN= \\\n  B=c\n",
		"/etc/a.sh": "#!/bin/sh\nRKE2_TOKEN=$(cat /run/token)\nexport RKE2_TOKEN=\"$1\" A_PASSWORD=`ask`\necho 'usage: a --token TOKEN'\n" +
			"grep -- '-----BEGIN PRIVATE KEY-----' \"$2\"\ncurl \"https://$USER:$PASS@a/b?token=${T}\" https://a:8443/b@c ssh://git@a/b docker://a:1@sha256:ab\n",
		"/etc/a.py":           "token = read_token()\npassword = args.password\nlogin(\n  password=password,\n)\n",
		"/etc/nsswitch.conf":  "passwd: files systemd\ngroup: files\n",
		"/etc/mirrors.yaml":   "mirrors: {docker.io: {endpoint: ['https://r:5000']}}\nconfigs: {'r:5000': {tls: {key_file: /etc/r.key}}}",
		dropIn:                "# token: given at the site\netcd-s3-config-secret: s3\netcd-s3-access-key: AKIA1234\ndatastore-endpoint: postgres://me@db:5432/a?sslmode=require\nkube-apiserver-arg: [enable-bootstrap-token-auth=true]",
		"/usr/local/bin/tool": "\x7fELF\x00" + key,
		"/opt/source.tgz":     packed(map[string]string{"testdata/a.key": key}),
		"/opt/cut.tgz":        packed(map[string]string{"a": "b"})[:30],
	} {
		p.Write("files"+path, content)
		profile += "- {path: " + path + ", from: files" + path + "}\n"
	}
	accepted(t, p, profile+"- {path: /opt/theirs.tgz, "+published(p, "theirs.tgz", packed(map[string]string{"a.key": key}))+"}")
}

func TestEachSourceOfAFileIsSearched(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	p := buildtest.New(t, smallest)
	p.Write("template", `{{"RKE2"}}_TOKEN{{"="}}{{.Name}}`)
	for _, c := range []struct{ source, name string }{
		{"content: " + quoted(key), "private-key"},
		{"from: template, template: true", "RKE2_TOKEN"},
		{published(p, "env", "RKE2_TOKEN="+word), "RKE2_TOKEN"},
		{"member: chart/a, " + published(p, "a.tgz", packed(map[string]string{"a": key})), "private-key"},
	} {
		refused(t, p, smallest+"files: [{path: /a, "+c.source+"}]", "secret/files/a/"+c.name)
	}
}

func TestTheFileOfATokenIsRefusedWhateverItHolds(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	const file = "{path: /etc/join, content: " + word + "}"
	p := buildtest.New(t, smallest)
	for _, profile := range []string{
		"rke2: {version: 1.34.3, config: {token-file: /etc//join}}\nfiles: [" + file + "]",
		"rke2: {version: 1.34.3, config: {agent-token-file: /etc/join}}\nfiles: [" + file + "]",
		smallest + "files: [" + file + ", {path: " + dropIn + ", content: 'token-file: /etc/join'}]",
		smallest + "files: [" + file + ", {path: " + environment + ", content: 'RKE2_AGENT_TOKEN_FILE=/etc/join'}]",
	} {
		refused(t, p, profile, "secret/files/etc/join")
	}
	for _, path := range []string{"/etc/rancher/node/password", "/var/lib/rancher/rke2/server/token", "/var/lib/rancher/rke2/server/cred/passwd"} {
		refused(t, p, smallest+"files: [{path: "+path+", content: "+word+"}]", "secret/files"+path)
	}
}

func TestAWaiverCoversOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	p := buildtest.New(t, smallest)
	p.Write("source", "A_TOKEN="+word+"\nB_TOKEN="+word)
	refused(t, p, copying("/a"), "secret/files/a/A_TOKEN", "secret/files/a/B_TOKEN")
	p.SetProfile(copying("/a") + "\nwaive: [secret/files/a/A_TOKEN, secret/files/a/B]")
	_, err := p.Build(buildtest.Options{})
	expect.Error(t, err, failure.Input, "files: /a (from source): line 2 sets B_TOKEN to a secret")

	p.SetProfile(copying("/a") + "\nwaive: [secret/files/a, secret/files/gone]")
	p.MustBuild()
	if len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], "secret/files/gone matches no finding") {
		t.Errorf("warnings: %q", p.Warnings)
	}
}

func TestALargeFileIsSearchedAgainOnceItChanges(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	p := buildtest.New(t, smallest)
	path, filler := filepath.Join(p.Dir, "source"), strings.Repeat("a line\n", 100_000)
	p.Write("source", filler+"RKE2_OTHER="+word)
	before := ocitest.Must(os.Stat(path))
	for range 3 {
		accepted(t, p, copying("/a"))
	}
	p.Write("source", filler+"RKE2_TOKEN="+word)
	p.Must(os.Chtimes(path, before.ModTime(), before.ModTime()))
	for range 3 {
		refused(t, p, copying("/a"), "secret/files/a/RKE2_TOKEN")
	}
}

func TestTheModeOfACopiedFileIsNeverWidened(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a bundle for each case")
	}
	t.Parallel()
	p := buildtest.New(t, smallest)
	p.Write("source", "text")
	for _, c := range []struct {
		source     os.FileMode
		keys, want string
	}{
		{0o600, "path: /x/a", "0600"}, {0o640, "path: /x/a", "0640"}, {0o400, "path: /x/a, template: true", "0400"},
		{0o600, "path: /x/bin/a", "0700"}, {0o750, "path: /x/bin/a", "0750"},
		{0o664, "path: /x/a", "0644"}, {0o775, "path: /x/a", "0644"}, {0o644, "path: /x/bin/a", "0755"},
		{0o600, "path: /x/a, mode: '0644'", "0644"},
	} {
		p.Must(os.Chmod(filepath.Join(p.Dir, "source"), c.source))
		listing := accepted(t, p, smallest+"files: [{from: source, "+c.keys+"}]").Extract(t, rke2.AMD64, rke2.Agent).List("/x")
		if !strings.HasSuffix(listing, "/a "+c.want+"\n") {
			t.Errorf("%04o with %s gives\n%swant %s", c.source, c.keys, listing, c.want)
		}
	}
}
