// Package password turns the console password, as a user gives it, into a hash for /etc/shadow. No error of this package
// quotes a password or a hash.
package password

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/bundler/bundler/internal/base/textfile"
)

// Hash is a password as /etc/shadow has it.
type Hash string

const (
	// MaxFileSize limits the file that holds a password.
	MaxFileSize = 4 << 10
	// maxLength is below what a terminal, PAM and crypt(3) take.
	maxLength = 200
	// ownRounds costs a login some 50 ms. With more than maxRounds, a slow machine's login could time out.
	ownRounds, maxRounds = 100_000, 5_000_000
)

var (
	// anyHash matches the start of every modular format that a password tool prints, also for a locked account.
	anyHash = regexp.MustCompile(`^!*\$(1|2[abxy]?|3|5|6|7|y|gy|md5|sha1|apr1|argon2i?d?)[$,]`)
	// shaCrypt matches the two formats that every distribution's login takes. Its groups are the rounds and the salt.
	shaCrypt = regexp.MustCompile(`^\$[56]\$(?:rounds=([1-9]\d{3,8})\$)?([./0-9A-Za-z]{1,16})\$([./0-9A-Za-z]+)$`)
)

// Parse reads a file that holds a password or its hash, on one line. It returns previous if that is a hash which it
// made of the same password, so that giving a password again changes nothing. Its errors continue a sentence that
// starts with the file's name.
func Parse(file []byte, previous Hash) (Hash, error) {
	text := string(bytes.TrimRight(textfile.Decode(file), "\r\n"))
	if trimmed := strings.TrimSpace(text); anyHash.MatchString(trimmed) {
		return parseHash(trimmed)
	}
	if err := checkTypable(text); err != nil {
		return "", err
	}
	if match := shaCrypt.FindStringSubmatch(string(previous)); match != nil && sha512Crypt(text, match[2], ownRounds) == previous {
		return previous, nil
	}
	return sha512Crypt(text, rand.Text()[:16], ownRounds), nil
}

func parseHash(text string) (Hash, error) {
	match := shaCrypt.FindStringSubmatch(text)
	if match == nil || len(match[3]) != map[byte]int{'5': 43, '6': 86}[text[1]] {
		return "", errors.New("holds a hash that is damaged, or that not every distribution's login takes; give the password itself, or the output of `openssl passwd -6`")
	}
	if rounds, _ := strconv.Atoi(match[1]); rounds > maxRounds {
		return "", fmt.Errorf("holds a hash of more than %d rounds, for which a login may not wait; hash the password with fewer", maxRounds)
	}
	return Hash(text), nil
}

// checkTypable refuses a password that might turn out to be useless only when somebody stands at the console.
func checkTypable(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("is empty; write the password to it")
	case strings.ContainsAny(text, "\r\n"):
		return errors.New("has more than one line; it must hold the password alone, or its hash")
	case len(text) > maxLength:
		return fmt.Errorf("holds a password of more than %d characters; choose a shorter one", maxLength)
	case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		return errors.New("holds a character that a console with a US keyboard cannot type; use ASCII letters, digits, punctuation and spaces")
	case strings.TrimSpace(text) != text:
		return errors.New("holds a password that starts or ends with a space, which is probably a mistake; remove the space")
	}
	return nil
}
