package secretspec

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/layout"
)

func entry(key string) Secret {
	return Secret{Name: strings.Trim(key, "."), Key: &Key{Namespace: "apps", Name: "db", Key: key}}
}

var (
	dbPassword = entry("password")
	file       = Secret{Name: "file", Path: "/etc/site.key"}
	dropIn     = Secret{Name: "s3", Path: dropIns + "/s3.yaml", Role: rke2.Server}
	logins     = Secret{Name: "logins", Path: rke2.RegistriesFile}
	manifest   = Secret{Name: "objects", Path: layout.ManifestsDir + "/objects.yaml"}
	values     = Secret{Name: "values", ValuesFor: "app"}
	needy      = Secret{Name: "values", ValuesFor: "app", Needs: NeedsOf(map[string]any{"db": map[string]any{"password": "x", "port": int64(1)}})}
	verbatim   = Secret{Name: "raw", Key: dbPassword.Key, Verbatim: true}
)

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestWhatIsDelivered(t *testing.T) {
	t.Parallel()
	const same = "unchanged"
	for _, c := range []struct {
		secret         Secret
		supplied, want string
	}{
		{dbPassword, "word\n", "word"},
		{dbPassword, "\ufeff wörd \r\n", " wörd "},
		{dbPassword, utf16("wörd\r\n"), "wörd"},
		{dbPassword, "two\r\nlines\r\n", same},
		{dbPassword, "word\n\n", same},
		{dbPassword, "\x80\x01binary\n", same},
		{dbPassword, "\xff\xfelike UTF-16!", same},
		{dbPassword, "AGE-SECRET-KEY-1ABC", same},
		{verbatim, "word\n", same},
		{verbatim, "", same},
		{verbatim, "a: ENC[AES256_GCM,data:x]", same},
		{entry(".dockerconfigjson"), utf16("{\r\n}"), "{\r\n}"},
		{file, "\ufeffword\r\n", same},
		{dropIn, utf16("---\r\netcd-s3: true\r\netcd-s3-access-key: 123\r\ntls-san+: [a]\r\na-later-setting: 1\r\n---\r\n"), same},
		{logins, "configs: {\"r:5000\": {auth: {username: a, password: 007}}}", same},
		{manifest, "---\n{apiVersion: v1, kind: Secret}\n---\n", same},
		{values, utf16("---\r\na: {b: 1}\r\n---\r\na: {c: null}\r\n"), "\"a\":\n  \"b\": 1\n  \"c\": null\n"},
		{manifest, utf16("kind: Secret\r\n"), "kind: Secret\r\n"},
		{Secret{Path: "/etc/default/rke2-agent"}, "\ufeffHTTPS_PROXY=x\n", "HTTPS_PROXY=x\n"},
		{Secret{Path: "/etc/sysconfig/rke2-server"}, utf16("HTTPS_PROXY=x\r\n"), "HTTPS_PROXY=x\r\n"},
		{dropIn, "secret: x\netcd-s3-region: # the default\n", same},
		{logins, "configs: {r: {auth: {username: a, password: b, email: c}}}", same},
		{values, "a: #login\n  b: '#x' #y\nc: '' #z\n", "\"a\":\n  \"b\": \"#x\"\n\"c\": \"\"\n"},
		{values, "{account: 12345678, maxBytes: 10485760, runAsUser: 1000680000}", "\"account\": \"12345678\"\n\"maxBytes\": 10485760\n\"runAsUser\": 1000680000\n"},
		{values, "# none at this site\n", "{}\n"},
		{values, "a: [null, 007, 12345678, 1.10, 5432, 0.5, true]", "\"a\":\n  - null\n  - \"007\"\n  - \"12345678\"\n  - \"1.10\"\n  - 5432\n  - 0.5\n  - true\n"},
		{needy, "db: {password: no, port: 1000000}", "\"db\":\n  \"password\": \"no\"\n  \"port\": 1000000\n"},
	} {
		if c.want == same {
			c.want = c.supplied
		}
		if got, err := c.secret.Content([]byte(c.supplied)); err != nil || string(got) != c.want {
			t.Errorf("%s: %q gives %q, %v; want %q", c.secret.Name, c.supplied, got, err, c.want)
		}
	}
}

func TestUnusableContentIsRefusedWithoutAQuote(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		secret         Secret
		supplied, want string
	}{
		{dbPassword, "", "is empty"},
		{file, "\r\n", "is empty"},
		{values, "MARKER: ENC[AES256_GCM,data:x]\nsops: {}", "encrypted with SOPS"},
		{file, "age-encryption.org/v1\n-> MARKER", "encrypted with age"},
		{dbPassword, utf16("-----BEGIN AGE ENCRYPTED FILE-----\nMARKER"), "encrypted with age"},
		{entry(".dockerconfigjson"), "MARKER", "not a JSON object"},
		{dropIn, "etcd-s3-secret-key:MARKER", "not a YAML map near line 1"},
		{dropIn, "token: *MARKER", "not a YAML map"},
		{dropIn, "token: {MARKER}", "has a map"},
		{dropIn, "debug: true\n---\ntoken: MARKER", "several YAML documents"},
		{dropIn, "etcd-s3-secretkey: MARKER", "did you mean etcd-s3-secret-key?"},
		{dropIn, "cni: MARKER", "sets cni, which decides"},
		{dropIn, "pause-image: MARKER", "sets pause-image"},
		{dropIn, "node-ip: MARKER", "one node"},
		{dropIn, "tls-san: [MARKER]\netcd-s3-secret-key: 0123", "put quotes around it"},
		{logins, `{"auths": {"r": {"auth": "MARKER"}}}`, "not laid out like"},
		{logins, "configs:\n  r: {auth: {MARKER: x}}", "a key under auth that RKE2 would ignore"},
		{logins, "configs:\n  r: {MARKER: x}", "near line 2"},
		{logins, "configs:\n  r:\n    auth:\n      password: !MARKER", "on line 4 that starts with"},
		{dropIn, utf16("etcd-s3: true\r\netcd-s3-secret-key: #MARKER\r\n"), "on line 2 that starts with"},
		{values, "a: 1\n---\ndb:\n  password: &MARKER\n", "on line 4 that starts with"},
		{dropIn, "etcd-s3-secret: MARKER", "did you mean etcd-s3-secret-key?"},
		{dropIn, "Token: MARKER", "did you mean token?"},
		{logins, "configs: {'https://MARKER': {}}", "host and port"},
		{manifest, "password: MARKER", "not a Kubernetes object"},
		{values, "MARKER", "not a YAML map of values"},
		{values, "- MARKER", "not a YAML map of values"},
		{values, "a: 1\nb: *MARKER", "not a YAML map of values"},
		{values, "a: 1\nb: !MARKER x\nc: @MARKER", "not a YAML map of values"},
		{needy, "db: {pasword: MARKER, port: 1}", "no value for db.password"},
		{values, "MARKER: {image: {tag: MARKER}}", "sets image.tag"},
	} {
		err := Supplied{c.secret.Name: []byte(c.supplied)}.Check([]Secret{c.secret}, rke2.Server, nil)
		expect.Error(t, err, failure.Input, "the secret "+c.secret.Name, c.want)
		if err != nil && strings.Contains(err.Error(), "MARKER") {
			t.Errorf("a secret is in %v", err)
		}
	}
}

func TestOnlyValuesThatChooseAnImageAreRefused(t *testing.T) {
	t.Parallel()
	for text, refused := range map[string]bool{
		"image: nginx:2":                                      true,
		"db: {initImage: {repository: r/db}}":                 true,
		"global: {imageRegistry: r}":                          true,
		"images: {web: {tag: two}}":                           true,
		"sidecars: [{name: a, image: r/a:1}]":                 true,
		"image: {pullPolicy: Always}":                         true,
		"image: {pullSecrets: [{name: login}], password: x}":  false,
		"imagePullSecrets: [{name: login}]":                   false,
		"imageCredentials: {registry: r, password: x}":        false,
		"login: {backgroundImage: 'https://r/a.png'}":         false,
		"git: {repository: r, tag: two}":                      false,
		"registry: {password: x}":                             false,
		"persistence: {imageChartStorage: {s3: {name: key}}}": false,
	} {
		if _, err := values.Content([]byte(text)); (err != nil) != refused {
			t.Errorf("%s gives %v", text, err)
		}
	}
}

func TestNamesAreCheckedForTheNodesRole(t *testing.T) {
	t.Parallel()
	declared, word := []Secret{dbPassword, dropIn, file, {Name: "old", Unused: true}}, []byte("word")
	// An agent has no use for the servers' secrets, which may therefore stay encrypted.
	if err := (Supplied{"file": word, "old": nil, "s3": nil}).Check(declared, rke2.Agent, nil); err != nil {
		t.Error(err)
	}
	expect.Error(t, Supplied{}.Check(declared, rke2.Server, []string{"s3"}), failure.Input, "the secrets password, file are missing")
	for _, name := range []string{"password.txt", "PASSWORD", "password.enc.yaml", "pasword"} {
		expect.Error(t, Supplied{name: word}.Check(declared, rke2.Agent, []string{"file"}), failure.Input, name, "if it is the secret password")
	}
}

func TestACertificateMustMatchItsKey(t *testing.T) {
	t.Parallel()
	pair := func(seed byte) (cert, key []byte) {
		private := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
		cert, err1 := x509.CreateCertificate(bytes.NewReader(make([]byte, 64)), &x509.Certificate{}, &x509.Certificate{}, private.Public(), private)
		key, err2 := x509.MarshalPKCS8PrivateKey(private)
		must(t, err1, err2)
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	}
	cert, key := pair(1)
	_, other := pair(2)
	declared := []Secret{entry(certKey), entry(privateKey)}
	must(t, Supplied{certKey: cert, privateKey: key}.Check(declared, rke2.Server, nil))
	expect.Error(t, Supplied{certKey: cert, privateKey: other}.Check(declared, rke2.Server, nil), failure.Input, "not the private key")
}

func TestALoginIsMergedOverTheProfilesRegistries(t *testing.T) {
	t.Parallel()
	own := rke2.Registries{
		Mirrors: map[string]rke2.Mirror{"*": {Endpoint: []string{"https://r"}, Rewrite: map[string]string{"^(.*)": "x/$1"}}, "quay.io": {}},
		Configs: map[string]rke2.RegistryConfig{"r": {TLS: &rke2.RegistryTLS{CAFile: "/ca"}}},
	}
	got, err := MergeRegistries(own.YAML(), []byte(utf16("configs: {r: {auth: {username: no, password: 007}}}")))
	own.Configs["r"] = rke2.RegistryConfig{TLS: own.Configs["r"].TLS, Auth: map[string]string{"username": "no", "password": "007"}}
	want, _ := MergeRegistries(own.YAML(), []byte("{}"))
	if err != nil || !bytes.Equal(got, want) || !bytes.Contains(got, []byte(`"password": "007"`)) || !bytes.Contains(got, []byte("quay.io")) {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestALoginIsMergedOverRegistriesThatWereEmptiedByHand(t *testing.T) {
	t.Parallel()
	got, err := MergeRegistries([]byte("mirrors:\nconfigs:\n"), []byte("{mirrors: {a: {}}, configs: {r: {auth: {password: word}}}}"))
	if err != nil || !bytes.Contains(got, []byte("word")) {
		t.Errorf("got %s, %v", got, err)
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestAKubernetesVolumeIsADirectoryOfSecrets(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.Mkdir(dir+"/..2027", 0o700), os.Mkdir(dir+"/lost+found", 0o700), os.WriteFile(dir+"/..2027/db", []byte("word"), 0o600),
		os.Symlink("..2027", dir+"/..data"), os.Symlink("..data/db", dir+"/db"))
	got, err := ReadDir(dir)
	if err != nil || !slices.Equal(slices.Collect(maps.Keys(got)), []string{"db"}) || string(got["db"]) != "word" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhatIsNotADirectoryOfFilesIsRefused(t *testing.T) {
	t.Parallel()
	for want, create := range map[string]func(string) error{
		"is a directory":    func(name string) error { return os.Mkdir(name, 0o700) },
		"is a pipe":         func(name string) error { return syscall.Mkfifo(name, 0o600) },
		"a link to nothing": func(name string) error { return os.Symlink("gone", name) },
		"limit of 1":        func(name string) error { return os.WriteFile(name, make([]byte, MaxSize+1), 0o600) },
	} {
		dir := t.TempDir()
		must(t, create(filepath.Join(dir, "db")))
		_, err := ReadDir(dir)
		expect.Error(t, err, failure.Input, `"db"`, want)
	}
	pipe := filepath.Join(t.TempDir(), "MARKER")
	must(t, syscall.Mkfifo(pipe, 0o600))
	for _, given := range []string{pipe, "MARKER", strings.Repeat("MARKER", 100)} {
		if _, err := ReadDir(given); !errors.Is(err, failure.Input) || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("got %v", err)
		}
	}
}
