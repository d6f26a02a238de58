package profile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/spec/inventory"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

var secretsShape = named("secrets", "Secrets that each site supplies with --secrets. Each has one of path, secret, valuesFor and passwordFor.",
	text("name", "The name of the secret's file in the directory of --secrets."),
	boolean("enabled", "Set to false to drop a secret inherited through extends. Sites may go on supplying it. Default: true."),
	text("path", "A file on the node, which gets mode 0600."),
	text("role", "With path: the only role that needs the secret. Default: both.", "server", "agent"),
	object("secret", "An entry of a Kubernetes Secret.",
		text("namespace", "The Secret's namespace, which is created if nothing else does."),
		text("name", "The Secret's name."), text("key", "The entry's key."),
		text("type", "The Secret's type. Default: kubernetes.io/tls with the keys tls.crt and tls.key, kubernetes.io/dockerconfigjson with .dockerconfigjson, and otherwise Opaque."),
	),
	text("valuesFor", "An add-on, whose chart gets the secret as more values."),
	text("passwordFor", "Set to root if the secret is the password, or its hash, with which root logs in on a disk's console.", "root"),
	free("example", "For a secret that holds values: placeholders, with which the build renders the chart. They are never delivered, and a site must supply each."),
	boolean("verbatim", "Deliver the file as it is: with its final newline, and even if it is empty or encrypted. Default: false."),
)

// Secret is declared in a profile, and supplied at the site.
type Secret struct {
	At Position
	secretspec.Secret
	// Example stands in for the supplied values when a chart is rendered.
	Example Values `json:",omitempty"`
}

// DeclaredSecrets returns what a bundle says about the profile's secrets.
func (p *Profile) DeclaredSecrets() (declared []secretspec.Secret) {
	for _, secret := range p.Secrets {
		declared = append(declared, secret.Secret)
	}
	return declared
}

// readSecrets needs the add-ons, the files and the release.
func (p *Profile) readSecrets(doc value) {
	items, taken := objects(doc.Get("secrets")), distinct{}
	if len(items) > secretspec.MaxCount {
		doc.Get("secrets").Errorf("a profile may declare at most %d secrets; put several values in one file", secretspec.MaxCount)
		return
	}
	for _, item := range items {
		s := Secret{At: item.At(), Secret: secretspec.Secret{Name: secretName(item.Get("name"), taken)}}
		if item.Get("enabled").IsSet() && !item.Get("enabled").Bool() {
			s.Unused = true
		} else {
			p.readTarget(&s, item, doc.Get("addons"), taken)
		}
		p.Secrets = append(p.Secrets, s)
	}
	p.settleSecretTypes(items)
	p.giveSecretsToCharts()
}

func secretName(v value, taken distinct) string {
	switch {
	case !required(v, "name the secret, as its file in the directory of --secrets will be named"):
	case !secretspec.IsName(v.Text()):
		v.Errorf("%.80q cannot name a secret; use up to 63 letters and digits, with single -, _ or . between them", v.Text())
	default:
		// Some filesystems cannot hold two names that differ only in case.
		taken.claim(v, "name", strings.ToLower(v.Text()))
	}
	return v.Text()
}

func (p *Profile) readTarget(s *Secret, item, addons value, taken distinct) {
	s.Verbatim = item.Get("verbatim").Bool()
	target := source(item, "path", "secret", "valuesFor", "passwordFor")
	switch target {
	case "":
		item.Errorf("a secret needs path, secret, valuesFor or passwordFor, to say where it goes")
		return
	case "path":
		s.Path, s.Role = nodePath(item.Get("path"), ""), role(item.Get("role"), "")
		p.checkSecretPath(s, item)
		refuse(item, "only a secret that holds a chart's values has this setting", "example")
		return
	case "passwordFor":
		readPasswordSecret(s, item, taken)
		return
	case "secret":
		s.Key = secretKey(item.Get("secret"), taken)
	case "valuesFor":
		p.readValuesFor(s, item.Get("valuesFor"), addons)
	}
	if role(item.Get("role"), rke2.Server) != rke2.Server {
		item.Get("role").Errorf("only servers deliver a secret to the cluster; remove this")
	}
	p.checkSecretsManifest(item.Get(target))
	if example := item.Get("example"); !example.IsEmpty() && !s.Unused {
		s.Example = example.Data()
		s.Needs = secretspec.NeedsOf(s.Example)
		if key := secretspec.ImageKey(s.Example); key != "" {
			example.Errorf("this sets %s, and a secret may not choose an image, since the build could not bundle it; move that to the add-on's values", key)
		}
	}
	if s.Verbatim && s.Form() == secretspec.Values {
		item.Get("verbatim").Errorf("values are read as YAML, and cannot be verbatim; remove this")
	}
}

var (
	secretKeyPattern  = regexp.MustCompile(`^\.?[-_A-Za-z0-9][-._A-Za-z0-9]{0,251}$`)
	secretTypePattern = regexp.MustCompile(`^[A-Za-z0-9][-_./A-Za-z0-9]{0,252}$`)
)

func secretKey(v value, taken distinct) *secretspec.Key {
	namespace, name, entry, kind := v.Get("namespace"), v.Get("name"), v.Get("key"), v.Get("type")
	key := &secretspec.Key{Namespace: namespace.Text(), Name: name.Text(), Key: entry.Text(), Type: secretspec.Type(kind.Text())}
	if !v.IsMap() {
		return key
	}
	if required(namespace, "give the namespace of the pods that read the Secret") && !namespacePattern.MatchString(key.Namespace) {
		namespace.Errorf("%.80q cannot name a namespace; use up to 63 lower-case letters, digits or -", key.Namespace)
	}
	switch {
	case !required(name, "name the Kubernetes Secret"):
	case !inventory.IsDNSName(key.Name) || key.Name != strings.ToLower(key.Name):
		name.Errorf("%.80q cannot name a Kubernetes Secret; use up to 253 lower-case letters, digits, - or .", key.Name)
	case key.Namespace == secretspec.ValuesNamespace && (strings.HasPrefix(key.Name, secretspec.ValuesSecret("")) || strings.HasPrefix(key.Name, "chart-values-")):
		name.Errorf("RKE2 or bundler keeps a chart's values in a Secret with such a name; choose another, or use valuesFor")
	}
	switch {
	case !required(entry, "give the key under which the Secret holds it, such as password"):
	case !secretKeyPattern.MatchString(key.Key):
		entry.Errorf("%.80q cannot be a key of a Kubernetes Secret; use up to 253 letters, digits, -, _ or .", key.Key)
	default:
		taken.claim(entry, "entry", key.Key+" of the Secret "+key.Object())
	}
	if kind.IsSet() && !secretTypePattern.MatchString(kind.Text()) {
		kind.Errorf("%.80q is not a type such as Opaque or kubernetes.io/basic-auth", kind.Text())
	}
	return key
}

// settleSecretTypes gives all the entries of each Kubernetes Secret its type. items has the value of each secret.
func (p *Profile) settleSecretTypes(items []value) {
	entries := map[string][]int{}
	for i, s := range p.Secrets {
		if s.Key != nil {
			entries[s.Key.Object()] = append(entries[s.Key.Object()], i)
		}
	}
	for _, members := range entries {
		var keys []string
		var chosen secretspec.Type
		var at value
		for _, i := range members {
			key, written := p.Secrets[i].Key, items[i].Get("secret").Get("type")
			keys = append(keys, key.Key)
			switch {
			case key.Type == "":
			case chosen == "":
				chosen, at = key.Type, written
			case key.Type != chosen:
				written.Errorf("the same Secret has the type %s at %s; give it one", chosen, at.At())
			}
		}
		if err := cmp.Or(chosen, secretspec.Opaque).Check(keys); err != nil {
			at.Errorf("%v", err)
		}
		for _, i := range members {
			p.Secrets[i].Key.Type = cmp.Or(chosen, secretspec.DefaultType(keys))
		}
	}
}

// installs reports whether an entry of files or a secret puts a file at this path on some node.
func (p *Profile) installs(name string) bool {
	return slices.ContainsFunc(p.Files, func(f File) bool { return f.Path == name }) ||
		slices.ContainsFunc(p.Secrets, func(s Secret) bool { return s.Path == name })
}
