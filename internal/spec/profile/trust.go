package profile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/pkg/sign"
)

// User is an account on a disk.
type User struct {
	Name    string
	SSHKeys []string // lines of authorized_keys
	Groups  []string
	Sudo    bool
}

var usersShape = named("users", "Accounts to create. None has a password.",
	text("name", "The login name."),
	texts("sshKeys", "Public keys that may log in, as lines of authorized_keys."),
	texts("groups", "Supplementary groups for the user."),
	boolean("sudo", "Whether the user may run anything as root. Default: false."),
)

var loginPattern = regexp.MustCompile(`^[a-z_][-a-z0-9_]{0,31}$`)

const loginRule = "use up to 32 lower-case letters, digits, - or _, and start with a letter"

func readUsers(v value) []User {
	var users []User
	names := distinct{}
	for _, item := range objects(v) {
		name := item.Get("name")
		user := User{Name: name.Text(), Sudo: item.Get("sudo").Bool()}
		if required(name, "add the user's login name") && !loginPattern.MatchString(user.Name) {
			name.Errorf("%.40q cannot name a user; %s", user.Name, loginRule)
		}
		names.claim(name, "name", user.Name)
		for _, group := range item.Get("groups").Items() {
			if !loginPattern.MatchString(group.Text()) {
				group.Errorf("%.40q cannot name a group; %s", group.Text(), loginRule)
			}
			user.Groups = append(user.Groups, group.Text())
		}
		user.SSHKeys = each(item.Get("sshKeys"), sshKey)
		users = append(users, user)
	}
	return users
}

// sshKey never quotes the value in an error, since it may be a private key.
func sshKey(v value) string {
	line := strings.ReplaceAll(v.Text(), "\t", " ")
	switch key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); {
	case strings.Contains(line, "PRIVATE KEY") || strings.HasPrefix(line, "PuTTY-User-Key-File"):
		v.Errorf("this is a private key, which every copy of the disk would carry; give the line in its .pub file")
	case strings.ContainsFunc(line, unicode.IsControl):
		v.Errorf("a key is one line; give each key as an item of a list")
	case err != nil || !strings.Contains(line, key.Type()+" "):
		v.Errorf("this is not a whole public key; paste the line in its .pub file, which starts with a type such as ssh-ed25519")
	}
	return line
}

// maxCertificates is far above a whole system's trust store.
const maxCertificates = 4 << 20

func (l *loader) certificates(v value) [][]byte {
	return uniquePEM(slices.Concat(each(v, l.certificateFile)...))
}

// uniquePEM drops nil and repeated blocks, and keeps the order of the others.
func uniquePEM(blocks [][]byte) (unique [][]byte) {
	for _, block := range blocks {
		if block != nil && !slices.ContainsFunc(unique, func(other []byte) bool { return bytes.Equal(other, block) }) {
			unique = append(unique, block)
		}
	}
	return unique
}

// certificateFile re-encodes each certificate, so that nothing else in the file ends up on a disk.
func (l *loader) certificateFile(v value) [][]byte {
	if strings.Contains(v.Text(), "-----BEGIN") {
		v.Errorf("this is PEM text; save the certificate in a file, and give its path")
		return nil
	}
	file, info := l.path(v)
	if info == nil {
		return nil
	}
	if !info.Mode().IsRegular() || info.Size() > maxCertificates {
		v.Errorf("%s is not a file of at most %s; name each PEM file", file.Host, bytesize.Size(maxCertificates))
		return nil
	}
	data, err := textfile.ReadFile(file.Host, maxCertificates)
	if err != nil {
		v.Errorf("%v", err)
		return nil
	}
	if bytes.Contains(data, []byte("PRIVATE KEY-----")) {
		v.Errorf("%s holds a private key, which must not travel on a disk; give a file of certificates alone", file.Host)
		return nil
	}
	var found [][]byte
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			v.Errorf("%s: its %.40q block is not a certificate (%v); remove it, or export it again", file.Host, block.Type, err)
			return nil
		}
		found = append(found, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes}))
	}
	if len(found) == 0 {
		v.Errorf("%s holds no PEM certificate; convert a binary one with `openssl x509 -inform der`", file.Host)
	} else if len(found) != bytes.Count(data, []byte("-----BEGIN ")) {
		v.Errorf("%s holds a certificate that is cut short or damaged; export it again", file.Host)
	}
	return found
}

// DefaultHealthTimeout is the HealthTimeout of a profile that sets none.
const DefaultHealthTimeout = 15 * time.Minute

// Upgrades says which updates a node accepts, and how long their trial lasts.
type Upgrades struct {
	// Version orders the disks of one RKE2 version.
	Version int64
	// Keys are trusted besides those that sign the build. Each is one public key in canonical PEM.
	Keys          [][]byte
	HealthTimeout time.Duration
}

func (l *loader) upgrades(system value) Upgrades {
	timeout := duration(system.Get("healthTimeout"), 10*time.Second, 24*time.Hour, "from 10s to 24h; give one with its unit, such as 15m")
	return Upgrades{
		Version: system.Get("version").Int(0, math.MaxInt64), HealthTimeout: cmp.Or(timeout, DefaultHealthTimeout),
		Keys: uniquePEM(each(system.Get("updateKeys"), l.publicPEM)),
	}
}

func (l *loader) publicPEM(v value) []byte {
	if key, _ := l.publicKey(v); key != nil {
		return key.PEM()
	}
	return nil
}

// publicKey never quotes the value or the file in an error, since either may be a private key.
func (l *loader) publicKey(v value) (key *sign.PublicKey, name string) {
	if strings.Contains(v.Text(), "-----BEGIN") {
		v.Errorf("this is PEM text; save the public key in a file, and give its path")
		return nil, ""
	}
	if strings.Contains(v.Text(), "://") {
		v.Errorf("this is a URL; save the public key in a file, and give its path")
		return nil, ""
	}
	file, info := l.path(v)
	if info == nil {
		return nil, ""
	}
	if !info.Mode().IsRegular() {
		v.Errorf("%s is not a regular file; name each key's file", file.Host)
		return nil, ""
	}
	// A cleaned path cannot look like a KMS or environment URI, so this never blocks and needs no real context.
	key, err := sign.LoadPublicKey(context.Background(), file.Host)
	if err != nil {
		v.Errorf("%v", err)
		return nil, ""
	}
	return key, file.Name
}
