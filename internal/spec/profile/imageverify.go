package profile

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/textfile"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/pkg/sign"
)

// MaxTrustedRootSize is many times the size of Sigstore's own.
const MaxTrustedRootSize = 4 << 20

// VerifyRule says who must have signed some images: the holder of Key, or else Identity as Issuer knows it.
type VerifyRule struct {
	At    Position
	Match string

	Key *sign.PublicKey
	// KeyName is the key's file, relative to the profile's directory.
	KeyName string
	Issuer  string
	// Identity is a regular expression for the whole of the signer's name.
	Identity string

	// AllPlatforms has the bundle hold every platform of a signed index, without which most registries refuse it.
	AllPlatforms bool

	pattern imageref.Pattern
	except  []imageref.Pattern
}

// Matches reports whether the rule applies to an image.
func (r VerifyRule) Matches(ref string) bool {
	canonical := imageref.CanonicalName(ref)
	matches := func(p imageref.Pattern) bool { return p.Matches(ref, canonical) }
	return matches(r.pattern) && !slices.ContainsFunc(r.except, matches)
}

// Names reports whether Match fits an image, even one that the rule makes an exception for.
func (r VerifyRule) Names(ref string) bool {
	return r.pattern.Matches(ref, imageref.CanonicalName(ref))
}

// WholeIdentity returns Identity with anchors. Without them it would also match a stranger's name that contains it.
func (r VerifyRule) WholeIdentity() string { return "^(?:" + r.Identity + ")$" }

// TrustedRoot is a file or a download that lists the authorities of keyless signatures.
type TrustedRoot struct {
	At  Position
	URL string
	// Name is that of a local file, relative to the profile's directory. Content is its JSON without white space.
	Name    string
	Content json.RawMessage
}

var verifyShape = named("verify", "Who must have signed which images, with cosign. An image must pass every rule that matches it.",
	text("match", "The images that the rule is for, written as in exclude."),
	texts("except", "Images that the rule is not for, although they match."),
	text("key", "The file with the publisher's public key."),
	text("issuer", "For a keyless signature: the exact URL of the service that vouched for the signer."),
	text("identity", "For a keyless signature: a regular expression that the signer's whole name must match."),
	boolean("allPlatforms", "Whether to bundle every platform of a signed image. Most registries take its signature only then. Default: true."),
)

func (l *loader) verifyRules(v value) []VerifyRule {
	matches := distinct{}
	return each(v, func(item value) VerifyRule {
		rule := VerifyRule{At: item.At(), AllPlatforms: true}
		if match := item.Get("match"); required(match, "say which images the rule is for, such as quay.io/jetstack/*") {
			rule.Match = imagePattern(match)
			matches.claim(match, "pattern", rule.Match)
		}
		rule.pattern = imageref.NewPattern(rule.Match)
		rule.except = each(item.Get("except"), func(v value) imageref.Pattern { return imageref.NewPattern(imagePattern(v)) })
		if all := item.Get("allPlatforms").OptionalBool(); all != nil {
			rule.AllPlatforms = *all
		}
		switch key, keyless := item.Get("key"), item.Get("issuer").IsSet() || item.Get("identity").IsSet(); {
		case key.IsSet() == keyless:
			item.Errorf("give either key, or both issuer and identity")
		case keyless:
			if required(item.Get("issuer"), "give the issuer, such as https://token.actions.githubusercontent.com") {
				rule.Issuer = address(item.Get("issuer"), "https", "http")
			}
			rule.Identity = identity(item.Get("identity"))
		default:
			rule.Key, rule.KeyName = l.publicKey(key)
		}
		return rule
	})
}

func identity(v value) string {
	if !required(v, "give the signer's name as a regular expression, such as https://github.com/fluxcd/.*") {
		return ""
	}
	if _, err := regexp.Compile(v.Text()); err != nil {
		v.Errorf("%v; write .* for any text", err)
	}
	return v.Text()
}

func (l *loader) trustedRoot(v value) *TrustedRoot {
	if !v.IsSet() {
		return nil
	}
	if strings.Contains(v.Text(), "://") {
		return &TrustedRoot{At: v.At(), URL: address(v, "https")}
	}
	file, info := l.path(v)
	if info == nil {
		return nil
	}
	var compact bytes.Buffer
	data, err := textfile.ReadFile(file.Host, MaxTrustedRootSize)
	if err == nil {
		err = json.Compact(&compact, data)
	}
	if err != nil {
		v.Errorf("%s is not the JSON that `cosign trusted-root create` writes: %v", file.Host, err)
	}
	return &TrustedRoot{At: v.At(), Name: file.Name, Content: compact.Bytes()}
}
