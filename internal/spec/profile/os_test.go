package profile_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/spec/rke2"
)

func TestABaseIsAPathOrAnImageByItsSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"base": "path sub/base", "out/os-{{arch}}": "path sub/out/os-amd64", "v1.2/os.tar.zst": "path sub/v1.2/os.tar.zst", "./a:b": "path sub/a:b",
		"debian:12": "docker.io/library/debian:12", "docker://quay.io/a/b:9": "quay.io/a/b:9",
	} {
		base := mustLoad(t, minimal+"extends: sub/os.yaml", "sub/os.yaml", "os: {base: '"+text+"'}").OS.Base[rke2.AMD64]
		got := base.Image
		if base.Local != nil {
			got = "path " + base.Local.Name
		}
		if got != want {
			t.Errorf("%s is %s, want %s", text, got, want)
		}
	}
	bases := mustLoad(t, minimal+"arch: [amd64, arm64]\nos: {base: {aarch64: a.tar}}").OS.Base
	if len(bases) != 1 || bases[rke2.ARM64].String() != "a.tar" {
		t.Error(bases)
	}
}

func certificate(t *testing.T) string {
	key, template := ed25519.NewKeyFromSeed(make([]byte, 32)), &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func TestOSSettingsAreNormalised(t *testing.T) {
	clean := certificate(t)
	system := mustLoad(t, minimal+`os: {caCertificates: [a.pem, b.pem], size: 20G, sectorSize: 4096, selinux: Disabled, kernelArgs: 'a="b c"', writable: [/srv/, /srv]}`,
		"a.pem", "\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n"), "b.pem", "a note\n"+clean).OS
	got := []any{system.CACertificates, system.Size, system.SectorSize, system.DisableSELinux, system.KernelArgs, system.Writable}
	if want := []any{[][]byte{[]byte(clean)}, int64(20 << 30), 4096, true, []string{`a="b c"`}, []string{"/srv"}}; !reflect.DeepEqual(got, want) {
		t.Error(got)
	}
}

func TestOSRefusals(t *testing.T) {
	const private = "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n-----END OPENSSH PRIVATE KEY-----\n"
	whole := certificate(t)
	for text, want := range map[string]string{
		"base: 'https://u:hunter2@a/b.tar'": "cannot be a URL", "base: {riscv: a.tar}": "riscv",
		"kernelArgs: a b": "more than one", `kernelArgs: 'a="b'`: "not closed", `kernelArgs: "a\nb"`: "one line", "kernelArgs: --": "not an argument",
		"kernelArgs: root=/dev/sda": "own root", `kernelArgs: '"init=/bin/sh"'`: "own root", "kernelArgs: bundler.hash=0": "own root",
		"modules: a.ko": "module's name", "dns: a.example.com": "name server", "timeServers: a b": "host name",
		"users: {name: 'a:b'}": "cannot name a user", "users: {name: a, groups: 'b,c'}": "cannot name a group",
		"users: {name: a, sshKeys: ssh-rsa hunter2}": "public key", `users: {name: a, sshKeys: "a\nhunter2"}`: "one line",
		`users: {name: a, sshKeys: "` + private + `"}`: "private key",
		"caCertificates: both.pem":                     "private key", "caCertificates: cut.pem": "cut short", "caCertificates: p.yaml": "no PEM",
		"writable: /usr": "programs", "writable: /run/a": "mounts", "writable: srv": "absolute",
		"selinux: enforcing": "disabled", "size: 20": "with its unit", "size: 2G, rootSize: 1G": "two roots", "sectorSize: 1024": "512 or 4096",
	} {
		_, _, err := load(t, minimal+"os: {"+strings.ReplaceAll(text, "\n", `\n`)+"}", "both.pem", whole+private, "cut.pem", whole+whole[:90])
		if err == nil || !regexp.MustCompile(`^p\.yaml:4:\d+: os\.[^\n]*`+want+`[^\n]*$`).MatchString(err.Error()) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAnArgumentThatNoDiskTakesIsToldBeforeTheBuild(t *testing.T) {
	_, warnings, err := load(t, minimal+`os: {kernelArgs: [noinitrd, 'a=b"c d"', 'e="f g"']}`)
	if err != nil || len(warnings) != 2 || !strings.Contains(warnings[1].Message, "a quote inside it") {
		t.Error(warnings, err)
	}
}
