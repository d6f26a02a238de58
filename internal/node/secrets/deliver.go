package secrets

import (
	"encoding/base64"
	"maps"
	"slices"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/secretspec"
)

// Deliver returns the content of the files that are made from the needed secrets, by path. It leaves out a file if one
// of its secrets is missing or unusable, since half a manifest would make RKE2 delete the rest. ownRegistries is the
// content of secretspec.OwnRegistries.
func Deliver(needed []secretspec.Secret, contents secretspec.Supplied, ownRegistries []byte) (map[string][]byte, error) {
	files, objects, whole := map[string][]byte{}, map[string]kube.Object{}, true
	for _, s := range needed {
		content, usable := contentOf(s, contents)
		switch key := s.Entry(); {
		case !usable:
			whole = whole && key == nil
		case key != nil:
			addEntry(objects, *key, content)
		case s.Form() == secretspec.Registries:
			merged, err := secretspec.MergeRegistries(ownRegistries, content)
			if err != nil {
				return nil, err
			}
			files[s.Path] = merged
		default:
			files[s.Path] = content
		}
	}
	if !whole || len(objects) == 0 {
		return files, nil
	}
	var sorted []kube.Object
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		sorted = append(sorted, objects[name])
	}
	var err error
	files[secretspec.Manifest], err = kube.Encode(sorted)
	return files, err
}

func contentOf(s secretspec.Secret, contents secretspec.Supplied) (_ []byte, usable bool) {
	supplied, given := contents[s.Name]
	content, err := s.Content(supplied)
	if err != nil {
		// After a rollback, values may not be what the older profile asks for. They are still better than none.
		s.Needs, s.Switches = nil, nil
		content, err = s.Content(supplied)
	}
	return content, given && err == nil
}

// keptByHelm stops a chart that used to create the same Secret from deleting it in the upgrade that hands it over.
var keptByHelm = kube.Fields{"helm.sh/resource-policy": "keep"}

// addEntry uses data, because a key that is removed from stringData would stay in the cluster. It always gives the type,
// which makes RKE2 replace a Secret whose type changes: the API server refuses to change that in place.
func addEntry(objects map[string]kube.Object, key secretspec.Key, content []byte) {
	if _, exists := objects[key.Object()]; !exists {
		objects[key.Object()] = kube.Object{Fields: kube.Fields{
			"apiVersion": "v1", "kind": "Secret", "type": key.Type, "data": kube.Fields{},
			"metadata": kube.Fields{"namespace": key.Namespace, "name": key.Name, "annotations": keptByHelm},
		}}
	}
	data, _ := objects[key.Object()].Get("data").(kube.Fields)
	data[key.Key] = base64.StdEncoding.EncodeToString(content)
}
