package addon

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/build/addon/manifest"
	"github.com/bundler/bundler/internal/build/addon/podsecurity"
	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// declared returns the secrets that sites supply as entries of a Kubernetes Secret.
func (s sources) declared(name helmName) (secrets []profile.Secret) {
	for _, secret := range s.supplied {
		if key := secret.Entry(); key != nil && (helmName{key.Namespace, key.Name}) == name {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// checkSupplied finds a Secret that both an add-on and the site would write.
func (c valuesCheck) checkSupplied(r reporter) {
	if r.Group() != "" || r.Kind() != "Secret" {
		return
	}
	if declared := c.declared(r.helmName()); declared != nil {
		r.find("duplicate", "", "is created in %s by %s, and also by the secret %s at %s, and each would replace the other; "+
			"give one another name, or have the add-on use an existing Secret", r.In, r.Place(), declared[0].Name, declared[0].At)
	}
}

var (
	// refusesValues matches the errors of a chart that checks its values, and soundsSecret those about a secret one.
	refusesValues = regexp.MustCompile(`execution error|nil pointer|schema|invalid value`)
	soundsSecret  = regexp.MustCompile(`(?i)password|passphrase|api_?key|token`)
)

// withExampleHint says how to render a chart that needs a value which only a secret gives. err may be nil.
func (a Addon) withExampleHint(err error) error {
	switch {
	case err == nil, a.chart == nil, !refusesValues.MatchString(err.Error()):
	case a.Chart.Secrets != nil:
		return fmt.Errorf("%w\nif sites supply that value in the secret %s, give a placeholder for it under the secret's `example`", err, words.Either(a.Chart.Secrets))
	case soundsSecret.MatchString(err.Error()):
		return fmt.Errorf("%w\nif that value is a secret, declare one under secrets with `valuesFor: %s`, and a placeholder under its `example`", err, a.Name)
	}
	return err
}

// secretNamespaceFiles returns a file for each namespace of a declared Secret that nothing else creates in time. made
// lists the files that create the other namespaces. RKE2 never deletes the namespace, and retries a Secret that is early.
func secretNamespaceFiles(ctx context.Context, prof *profile.Profile, version rke2.Version, addons []Addon, labels podsecurity.Labels, made []File) ([]File, error) {
	var names []string
	for _, secret := range prof.Secrets {
		if secret.Key == nil {
			continue
		}
		name := secret.Key.Namespace
		_, labelled := labels[name]
		inManifests := slices.ContainsFunc(addons, func(a Addon) bool { return !a.Absent && createsNamespace(a.objects, name) })
		hasFile := slices.ContainsFunc(made, func(f File) bool { return f.Name == namespaceFile(name, nil).Name })
		if !manifest.IsBuiltinNamespace(name) && !labelled && !inManifests && !hasFile && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if names == nil {
		return nil, nil
	}
	// Only rendering shows which chart has a Namespace. The build has reported any error, or a site's values cure it.
	rendered, _ := Render(ctx, prof, version, slices.Clone(addons))
	var files []File
	for _, name := range names {
		release, needed := adopter(addons, rendered, name)
		if !needed {
			continue
		}
		data, err := kube.Encode([]kube.Object{manifest.AdoptableNamespace(name, release)})
		if err != nil {
			return nil, err
		}
		files = append(files, namespaceFile(name, data))
	}
	return files, ctx.Err()
}

func namespaceFile(name string, data []byte) File {
	return File{"bundler-namespace-" + name + ".yaml", "the namespace " + name, [][]byte{data}}
}

func createsNamespace(objects []kube.Object, name string) bool {
	return slices.ContainsFunc(objects, func(o kube.Object) bool { return isNamespace(o) && o.Name() == name })
}

// adopter returns the release that may take over a namespace which bundler creates, or "". needed is false if a chart
// that is installed elsewhere creates the namespace, since Helm would refuse to find it there already.
func adopter(addons []Addon, rendered []Rendered, namespace string) (release string, needed bool) {
	for i, a := range addons {
		isTarget := a.chart != nil && !a.Absent && a.Namespace == namespace
		switch creates := i < len(rendered) && createsNamespace(rendered[i].Objects, namespace); {
		case creates:
			return a.Name, isTarget
		case isTarget && release == "":
			release = a.Name
		}
	}
	return release, true
}
