package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Fact names something that a machine knows about itself.
type Fact string

// The facts that a label's value may name between {{ and }}.
const (
	DMIVendor  Fact = "dmi.vendor"
	DMIProduct Fact = "dmi.product"
	DMISerial  Fact = "dmi.serial"
	DMIAsset   Fact = "dmi.asset"
)

var facts = []Fact{DMIVendor, DMIProduct, DMISerial, DMIAsset}

const maxLabel = 63

var (
	factPattern  = regexp.MustCompile(`\{\{\s*\.?([^{}]*?)\s*\}\}`)
	labelPattern = regexp.MustCompile(`^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`)
	dnsPattern   = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*$`)
	notInLabel   = regexp.MustCompile(`[^-A-Za-z0-9_.]+`)
)

// IsDNSName reports whether Kubernetes accepts text as a node name.
func IsDNSName(text string) bool { return len(text) <= 253 && dnsPattern.MatchString(text) }

// ownLabels are the kubernetes.io labels that a kubelet may set on its node, besides two prefixes in CheckLabel.
var ownLabels = strings.Fields(`
	kubernetes.io/hostname kubernetes.io/os kubernetes.io/arch
	topology.kubernetes.io/zone topology.kubernetes.io/region
	beta.kubernetes.io/os beta.kubernetes.io/arch beta.kubernetes.io/instance-type
	failure-domain.beta.kubernetes.io/zone failure-domain.beta.kubernetes.io/region`)

// CheckLabel returns the reason why a kubelet would refuse to start with this label.
func CheckLabel(key, value string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	prefix, _, _ := strings.Cut(key, "/")
	under := func(domain string) bool { return prefix != key && strings.HasSuffix("."+prefix, "."+domain) }
	if (under("kubernetes.io") || under("k8s.io")) && !under("node.kubernetes.io") && !under("kubelet.kubernetes.io") && !slices.Contains(ownLabels, key) {
		return fmt.Errorf("the kubelet refuses to start with a label under %s; use node.kubernetes.io/ or a prefix of your own, or set it with kubectl later", prefix)
	}
	for _, match := range factPattern.FindAllStringSubmatch(value, -1) {
		if !slices.Contains(facts, Fact(strings.ToLower(match[1]))) {
			return fmt.Errorf("%.60s is not a fact; choose from %v", match[0], facts)
		}
	}
	return checkValue(factPattern.ReplaceAllString(value, "x"))
}

func checkKey(key string) error {
	prefix, name, prefixed := strings.Cut(key, "/")
	if !prefixed {
		name = key
	}
	if !labelPattern.MatchString(name) || prefixed && !IsDNSName(prefix) {
		return fmt.Errorf("%.80q is not a valid key; use an optional lower-case DNS name and a slash, then up to 63 letters, digits, -, _ or . that start and end with a letter or digit", key)
	}
	return nil
}

func checkValue(value string) error {
	if value != "" && !labelPattern.MatchString(value) {
		return fmt.Errorf("%.80q is not a valid value; use up to 63 letters, digits, -, _ or . that start and end with a letter or digit", value)
	}
	return nil
}

// ExpandLabel fills facts into a label value, and replaces what a label cannot contain: "Dell Inc." gives Dell-Inc.
func ExpandLabel(value string, known map[Fact]string) string {
	trim := func(text string) string { return strings.Trim(text, "-_.") }
	value = factPattern.ReplaceAllStringFunc(value, func(placeholder string) string {
		fact := Fact(strings.ToLower(factPattern.FindStringSubmatch(placeholder)[1]))
		if text := trim(notInLabel.ReplaceAllString(known[fact], "-")); text != "" {
			return text
		}
		return "unknown"
	})
	return trim(value[:min(len(value), maxLabel)])
}

// Effects lists what a taint can do to a pod that does not tolerate it.
func Effects() []string { return []string{"NoSchedule", "PreferNoSchedule", "NoExecute"} }

// Taint validates a taint, and formats it for the kubelet.
func Taint(key, value, effect string) (string, error) {
	effects := Effects()
	i := slices.IndexFunc(effects, func(known string) bool { return strings.EqualFold(known, effect) })
	if i < 0 {
		return "", errors.New("a taint is key=value:Effect or key:Effect, where Effect is NoSchedule, PreferNoSchedule or NoExecute")
	}
	if err := errors.Join(checkKey(key), checkValue(value)); err != nil {
		return "", err
	}
	if value != "" {
		key += "=" + value
	}
	return key + ":" + effects[i], nil
}
