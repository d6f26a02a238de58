package secretspec

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// maxUnknown keeps a wrong directory from flooding the terminal.
const maxUnknown = 10

// Supplied holds the content of secrets by name.
type Supplied map[string][]byte

// For returns the secrets that a node of this role needs.
func (s Supplied) For(declared []Secret, role rke2.Role) Supplied {
	own := Supplied{}
	for _, secret := range Needed(declared, role) {
		if content, given := s[secret.Name]; given {
			own[secret.Name] = content
		}
	}
	return own
}

// Check refuses a secret that is not declared, the lack of one that a node of this role needs, and content that such a
// node could not use. stored names the secrets that the node has already.
func (s Supplied) Check(declared []Secret, role rke2.Role, stored []string) error {
	errs := s.unknown(declared)
	var missing []string
	needed := Needed(declared, role)
	for _, secret := range needed {
		if content, given := s[secret.Name]; given {
			_, err := secret.Content(content)
			errs = append(errs, err)
		} else if !slices.Contains(stored, secret.Name) {
			missing = append(missing, secret.Name)
		}
	}
	switch {
	case len(missing) == 1:
		errs = append(errs, fmt.Errorf("the secret %s is missing; pass --secrets with a directory that has a file of that name", missing[0]))
	case len(missing) > 1:
		errs = append(errs, fmt.Errorf("the secrets %s are missing; pass --secrets with a directory that has a file of each name", words.List(missing)))
	}
	return failure.Input.Mark(errors.Join(append(errs, s.checkObjects(needed)...)...))
}

func (s Supplied) unknown(declared []Secret) (errs []error) {
	var names []string
	for _, secret := range declared {
		names = append(names, secret.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if slices.Contains(names, name) {
			continue
		}
		if len(errs) == maxUnknown {
			return append(errs, errors.New("the directory of --secrets has more unknown files"))
		}
		remedy := "remove it from the directory of --secrets"
		if meant := meantBy(name, names); meant != "" {
			remedy = "if it is the secret " + meant + ", give its file exactly that name; otherwise " + remedy
		} else if names != nil {
			remedy += fmt.Sprintf(", which may hold only %.400s", words.List(names))
		}
		errs = append(errs, fmt.Errorf("the profile declares no secret named %.80q; %s", name, remedy))
	}
	return errs
}

// meantBy returns the name that a file such as db.txt, DB or db.enc.yaml probably stands for, or "".
func meantBy(file string, names []string) string {
	for stem := file; ; stem = stem[:strings.LastIndex(stem, ".")] {
		if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, stem) }); i >= 0 {
			return names[i]
		}
		if !strings.Contains(stem, ".") {
			return words.Nearest(file, names)
		}
	}
}

// checkObjects checks the entries of each Kubernetes Secret together.
func (s Supplied) checkObjects(needed []Secret) (errs []error) {
	type entry struct {
		secret  string
		content []byte
	}
	objects, sizes := map[string]map[string]entry{}, map[string]int{}
	for _, secret := range needed {
		key := secret.Entry()
		content, err := secret.Content(s[secret.Name])
		if key == nil || err != nil {
			continue
		}
		if objects[key.Object()] == nil {
			objects[key.Object()] = map[string]entry{}
		}
		objects[key.Object()][key.Key] = entry{secret.Name, content}
		sizes[key.Object()] += len(content)
	}
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		if sizes[name] > MaxSize {
			errs = append(errs, fmt.Errorf("the secrets for the Secret %s come to more than the %s that it holds; make them smaller", name, bytesize.Size(MaxSize)))
		}
		// Only a pair that is well formed can be told not to match. Kubernetes itself takes any content.
		cert, key := objects[name][certKey], objects[name][privateKey]
		if _, err := tls.X509KeyPair(cert.content, key.content); err != nil && strings.Contains(err.Error(), "does not match") {
			errs = append(errs, fmt.Errorf("the secret %s is not the private key of the certificate %s; supply both of a pair together", key.secret, cert.secret))
		}
	}
	return errs
}
