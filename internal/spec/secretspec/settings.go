package secretspec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v2"

	"github.com/bundler/bundler/internal/base/words"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// documents returns the documents of a file as the YAML library of RKE2 reads them. An empty one is nil.
func documents(text []byte) (all []yaml.MapSlice, _ error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.MapSlice
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("is not a YAML map%s; write each line as `key: \"value\"`, with the space and the quotes", near(err))
		}
		all = append(all, document)
	}
}

// soleDocument reads a file of which RKE2 reads only the first document.
func soleDocument(text []byte) (yaml.MapSlice, error) {
	all, err := documents(text)
	if len(all) == 0 {
		return nil, err
	}
	if slices.ContainsFunc(all[1:], func(document yaml.MapSlice) bool { return len(document) > 0 }) {
		return nil, errors.New("has several YAML documents, and RKE2 would read only the first; remove the --- between them")
	}
	return all[0], nil
}

// checkSettings checks a drop-in. Its errors name only settings that RKE2 has, since any other key may be a secret.
func checkSettings(text []byte) error {
	document, err := soleDocument(text)
	if err != nil {
		return err
	}
	known := rke2.KnownKeys()
	for _, item := range document {
		written, isText := item.Key.(string)
		key := strings.TrimSuffix(written, "+")
		_, isMap := item.Value.(yaml.MapSlice)
		switch meant := settingMeant(key, known); {
		case !isText, isMap:
			return errors.New("has a map or a list where RKE2 takes a setting and its text; write it like config.yaml, with quotes around each value")
		case meant != "" && meant != key && key != "cluster-init":
			return fmt.Errorf("has a setting that RKE2 would ignore; did you mean %s?", meant)
		case meant == "":
			// A later RKE2 may have it.
		case decidesBundle(key):
			return fmt.Errorf("sets %s, which decides what the bundle must hold; set it in the profile", key)
		case key == "node-name", key == "node-ip":
			return fmt.Errorf("sets %s, which belongs to one node; give it in cluster.nodes", key)
		case key == "server" && strings.Contains(fmt.Sprint(item.Value), "@"):
			return errors.New("sets server to an address with a login, which RKE2 does not use; take the login out")
		case isMangled(key, item.Value, text):
			return fmt.Errorf("gives %s a value that RKE2 would read as a number or a boolean, and so change; put quotes around it", key)
		}
	}
	return nil
}

// settingMeant returns the known setting that key is or probably stands for, or "".
func settingMeant(key string, known []string) string {
	// A word as short as "secret" is near some setting by chance.
	const short = 8
	meant := words.Nearest(key, known)
	switch {
	case strings.EqualFold(key, meant):
		return meant
	case len(key) < short:
		return ""
	case slices.Contains(known, key+"-key"):
		return key + "-key"
	}
	return meant
}

func decidesBundle(key string) bool {
	others := []string{"cluster-cidr", "service-cidr", "system-default-registry", "prime"}
	return slices.Contains(rke2.BundleKeys(), key) || slices.Contains(others, key) || strings.HasSuffix(key, "-image")
}

// isMangled reports whether a key or a token is written as 0123 or yes, which RKE2 would pass on as 83 or true.
func isMangled(key string, decoded any, text []byte) bool {
	if _, isText := decoded.(string); isText || decoded == nil || !slices.Contains(rke2.SecretKeys(), key) && key != "etcd-s3-access-key" {
		return false
	}
	// A setting that is a list does not decode as text, which does not stop the others.
	var written map[string]string
	_ = yaml.Unmarshal(text, &written)
	return written[key] != "" && written[key] != fmt.Sprint(decoded)
}

// checkManifest checks a file that RKE2 applies to the cluster.
func checkManifest(text []byte) error {
	all, err := documents(text)
	for _, document := range all {
		if len(document) > 0 && !slices.ContainsFunc(document, func(item yaml.MapItem) bool { return item.Key == "kind" }) {
			return errors.New("goes to RKE2's manifests, and is not a Kubernetes object; give it an apiVersion and a kind")
		}
	}
	return err
}
