package rpmrepo

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func signedRepository(t *testing.T, keyName string, specs ...Spec) (map[string][]byte, error) {
	t.Helper()
	key, err := NewKey(keyName)
	if err != nil {
		t.Fatal(err)
	}
	var packages [][]byte
	for _, spec := range specs {
		pkg, err := Build(spec, key)
		if err != nil {
			return nil, err
		}
		packages = append(packages, pkg)
	}
	return Repository(packages, key)
}

func TestARepositoryDependsOnlyOnItsPackagesAndKeyName(t *testing.T) {
	t.Parallel()
	server := Spec{Name: "rke2-server", Version: "1.34.3~rke2r1", Release: "0.el9", Arch: "x86_64"}
	policy := Spec{Name: "rke2-selinux", Files: []File{{Path: "/a"}, {Path: "/b/c"}}}
	first, err := signedRepository(t, "one", server, policy)
	if err != nil {
		t.Fatal(err)
	}
	for keyName, same := range map[string]bool{"one": true, "two": false} {
		if again, err := signedRepository(t, keyName, policy, server); err != nil || reflect.DeepEqual(again, first) != same {
			t.Errorf("key %s: want the same bytes: %t; %v", keyName, same, err)
		}
	}
	names := strings.Join(slices.Sorted(maps.Keys(first)), " ")
	want := `^(repodata/(primary|filelists)\.xml |repodata/repomd\.xml(\.asc)? ){4}` +
		`rke2-selinux-1-1\.noarch\.rpm rke2-server-1\.34\.3~rke2r1-0\.el9\.x86_64\.rpm$`
	if !regexp.MustCompile(want).MatchString(names) {
		t.Error(names)
	}
}

func TestBadSpecsAreRefused(t *testing.T) {
	t.Parallel()
	for want, specs := range map[string][]Spec{
		`"b => 1"`:      {{Name: "a", Requires: []string{"b => 1"}}},
		"would both be": {{Name: "a"}, {Name: "a", Epoch: 1}},
	} {
		if _, err := signedRepository(t, "one", specs...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
