package secretspec

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/bytesize"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// MaxSize limits all of a site's secrets together. It is also the most that one Kubernetes Secret holds.
const MaxSize = 1 << 20

// Supplied holds the content of secrets by name.
type Supplied map[string][]byte

// ReadDir reads the directory of --secrets, which has one file for each name. It skips hidden files.
func ReadDir(dir string) (Supplied, error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, failure.Input.Errorf("--secrets takes a directory with one file for each secret: %w", err)
	}
	supplied, room := Supplied{}, int64(MaxSize)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), ".") {
			continue
		}
		content, err := bytesize.ReadFile(filepath.Join(dir, file.Name()), room)
		if err != nil {
			return nil, failure.Input.Errorf("--secrets: %w", err)
		}
		supplied[file.Name()], room = content, room-int64(len(content))
	}
	return supplied, nil
}

// Check refuses a secret that is not declared, and the lack of one that a node of this role needs. stored names those
// that the node has already.
func (s Supplied) Check(declared []Secret, role rke2.Role, stored []string) error {
	var unknown, missing []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if !slices.ContainsFunc(declared, func(secret Secret) bool { return secret.Name == name }) {
			unknown = append(unknown, name)
		}
	}
	for _, secret := range declared {
		if _, given := s[secret.Name]; secret.For(role) && !given && !slices.Contains(stored, secret.Name) {
			missing = append(missing, secret.Name)
		}
	}
	var errs []error
	if unknown != nil {
		errs = append(errs, failure.Input.Errorf("the profile declares no secret named %s; remove it from the directory of --secrets", words.Either(unknown)))
	}
	if missing != nil {
		errs = append(errs, failure.Input.Errorf("this node lacks the secret %s; pass --secrets with a directory that has a file of that name", words.List(missing)))
	}
	return errors.Join(errs...)
}
