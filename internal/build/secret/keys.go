package secret

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"regexp"
	"slices"
	"strings"
)

const (
	// maxKeyHeaders allows for the headers between a key's first line and its body. maxKey limits the whole key.
	maxKeyHeaders = 512
	maxKey        = 16 << 10
	// minKeyLine is the shortest run of base64 that counts as a key's body.
	minKeyLine = 32
)

// keyFormats lists how private keys start. The slow pattern runs only near its marker, which is fast to find.
var keyFormats = []struct {
	marker []byte
	start  *regexp.Regexp
}{
	// PEM of any type, which covers OpenSSH's, cosign's and OpenPGP's, and the format of ssh.com.
	{[]byte("PRIVATE KEY"), regexp.MustCompile(`--- ?BEGIN [A-Z0-9 -]*PRIVATE KEY( BLOCK)? ?-+`)},
	{[]byte("BEGIN OpenVPN "), regexp.MustCompile(`BEGIN OpenVPN [\w -]*key( V1)?-+`)},
	{[]byte("Private-Lines: "), regexp.MustCompile(`Private-Lines: \d+`)}, // PuTTY
	{[]byte("AGE-SECRET-KEY-"), regexp.MustCompile(`AGE-SECRET-KEY-`)},
}

// pkcs12Bag is the DER prefix of a PKCS #12 bag type. A next byte of 1 or 2 means a plain or an encrypted key.
const pkcs12Bag = "\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01"

// passwordSchemes are the OID prefixes of password-based encryption in PKCS #5 and PKCS #12.
var passwordSchemes = []string{"1.2.840.113549.1.5.", "1.2.840.113549.1.12.1."}

func (s search) reportKey() { s.report("private-key", "holds a private key", "") }

// keys looks for a private key in text form, however it is indented, quoted or escaped.
func (s search) keys(data []byte) {
	const reach = 64
	for _, format := range keyFormats {
		for from := 0; ; {
			i := bytes.Index(data[from:], format.marker)
			if i < 0 {
				break
			}
			at := from + i
			from = at + len(format.marker)
			near := max(at-reach, 0)
			for _, match := range format.start.FindAllIndex(data[near:min(from+reach, len(data))], -1) {
				if hasKeyBody(data[near+match[1]:]) {
					s.advance(data[:at]).reportKey()
					return
				}
			}
		}
	}
}

// hasKeyBody distinguishes a real key from a mention of its first line, or an example with a truncated or fake body.
func hasKeyBody(body []byte) bool {
	body, _, ended := bytes.Cut(body[:min(len(body), maxKey)], []byte("----"))
	if ended && bytes.Contains(body, []byte("...")) {
		return false
	}
	for run := range bytes.FieldsFuncSeq(body[:min(len(body), maxKeyHeaders)], func(r rune) bool { return r > 127 || !isBase64[r] }) {
		if len(run) >= minKeyLine && isVaried(run) {
			return true
		}
	}
	return false
}

// isVaried is false for filler, such as a row of x.
func isVaried(run []byte) bool {
	distinct := map[byte]bool{}
	for _, b := range run {
		distinct[b] = true
	}
	return len(distinct) >= 8
}

// isBinaryKey reports whether data is a private key in DER, or a PKCS #12 file with one.
func isBinaryKey(data []byte) bool {
	if len(data) < minKeyLine || data[0] != 0x30 {
		return false
	}
	if bytes.Contains(data, []byte(pkcs12Bag+"\x01")) || bytes.Contains(data, []byte(pkcs12Bag+"\x02")) {
		return true
	}
	if len(data) > maxKey {
		return false
	}
	_, notPKCS8 := x509.ParsePKCS8PrivateKey(data)
	_, notRSA := x509.ParsePKCS1PrivateKey(data)
	_, notEC := x509.ParseECPrivateKey(data)
	return notPKCS8 == nil || notRSA == nil || notEC == nil || isEncryptedKey(data)
}

// isEncryptedKey reports whether data is a PKCS #8 key in DER that has a password.
func isEncryptedKey(data []byte) bool {
	var key struct {
		Scheme    pkix.AlgorithmIdentifier
		Encrypted []byte
	}
	_, err := asn1.Unmarshal(data, &key)
	scheme := key.Scheme.Algorithm.String()
	return err == nil && slices.ContainsFunc(passwordSchemes, func(start string) bool { return strings.HasPrefix(scheme, start) })
}
