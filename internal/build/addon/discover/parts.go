package discover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

// parts holds a map's scalars by folded key. An image may be split among them, as registry, repository and tag.
type parts map[string]string

func partsOf(keys []string, fields kube.Fields) parts {
	p := parts{}
	for _, key := range keys {
		switch value := fields[key].(type) {
		case string:
			p[fold(key)] = strings.TrimSpace(value)
		case json.Number, int, int64, float64:
			p[fold(key)] = fmt.Sprint(value)
		}
	}
	return p
}

// join adds to name the registry, tag and digest from the keys that start with prefix.
func (p parts) join(prefix, name string) string {
	host, _, nested := strings.Cut(name, "/")
	if !nested || !isHost(host) {
		for _, key := range []string{"repository", "repo", "registry", "hub"} {
			if outer := strings.TrimSuffix(p[prefix+key], "/"); outer != "" && outer != name && !strings.HasPrefix(name, outer+"/") {
				name = outer + "/" + name
				host, _, _ = strings.Cut(name, "/")
				if isHost(host) {
					break
				}
			}
		}
	}
	tag, digest := cmp.Or(p[prefix+"tag"], p[prefix+"version"]), cmp.Or(p[prefix+"digest"], p[prefix+"sha"])
	if strings.HasPrefix(tag, "sha256:") {
		tag, digest = "", tag
	}
	if tag != "" && !strings.Contains(name[strings.LastIndex(name, "/")+1:], ":") {
		name += ":" + tag
	}
	if digest != "" && !strings.Contains(name, "@") {
		if !strings.Contains(digest, ":") {
			digest = "sha256:" + digest
		}
		name += "@" + digest
	}
	return name
}

// imageFields finds the images in a map, whether whole or split over several keys, and returns the keys it consumed.
func (w *walker) imageFields(parent string, keys []string, fields kube.Fields, s scope) map[string]bool {
	var p parts
	var taken map[string]bool
	for _, key := range keys {
		name, _ := fields[key].(string)
		name = strings.TrimSpace(name)
		if name == "" || len(name) > maxReference || strings.ContainsAny(name, " \n,") {
			continue
		}
		whole := isImageKey(key) && !isImageList(key)
		if !whole && !isRepositoryKey(parent, key) {
			continue
		}
		if p == nil {
			p, taken = partsOf(keys, fields), map[string]bool{}
		}
		w.enter(step(key))
		if whole {
			taken[key] = w.imageField(parent, key, name, p, fields, s)
		} else if p["image"] == "" {
			taken[key] = w.repositoryField(parent, fold(key), name, p, s)
		}
		w.leave()
	}
	w.istioProxy(fields, s)
	return taken
}

func (w *walker) imageField(parent, key, name string, p parts, fields kube.Fields, s scope) bool {
	if w.refusePlaceholder(name, s) {
		return true
	}
	folded := fold(key)
	joined := p.join(folded, name)
	main := slices.Contains([]string{"image", "imagename", "imageurl", "baseimage"}, folded)
	if main && joined == name && !s.machines && (s.secret == 0 || isImageKey(parent)) {
		joined = p.join("", name)
	}
	// Entries such as Tekton steps and sidecars are containers too, outside a containers list.
	container := folded == "image" && !s.values && (p["imagepullpolicy"] != "" || fields["command"] != nil || fields["args"] != nil || fields["script"] != nil)
	ref, ok := parseKeyed(key, joined, container, s)
	if !ok && joined != name {
		joined = name
		ref, ok = parseKeyed(key, name, container, s)
	}
	if !ok {
		return false
	}
	known := main && joined == name && s.depth == 0 && s.secret == 0 && parent != "data" && key != strings.ToUpper(key) && isPinned(ref) && strings.Contains(name, "/")
	found := Found{Ref: withDefaultTag(ref).String(), Guessed: !known, PullPolicy: p[folded+"pullpolicy"]}
	if main {
		found.PullPolicy = cmp.Or(p["imagepullpolicy"], p["pullpolicy"])
	}
	w.add(found, s)
	return true
}

func isRepositoryKey(parent, key string) bool {
	key = fold(key)
	return key == "repository" || strings.HasSuffix(key, "imagerepository") || strings.HasSuffix(key, "imagerepo") ||
		(key == "name" || key == "repo") && isImageKey(parent)
}

// repositoryField requires a tag or digest, because a chart or an operator has its own default rather than latest.
func (w *walker) repositoryField(parent, key, name string, p parts, s scope) bool {
	prefix := ""
	if key != "name" {
		prefix = strings.TrimSuffix(strings.TrimSuffix(key, "repository"), "repo")
	}
	underImage := prefix != "" || isImageKey(parent)
	switch {
	case underImage && p["name"] != "" && key == "repository" && !isImageList(parent):
		return false
	case !underImage && (s.secret > 0 || p["tag"] == "" && p["digest"] == "" || !strings.Contains(p.join("", name), "/")):
		return false
	case key == "name" && (s.machines || isImageList(parent) && p["repository"] != "" || !strings.Contains(p.join("", name), "/")):
		return false
	case underImage && w.refusePlaceholder(name, s):
		return true
	}
	ref, ok := parse(p.join(prefix, name))
	if !ok || !isPinned(ref) {
		return false
	}
	w.add(Found{Ref: ref.String(), Guessed: true, PullPolicy: cmp.Or(p["pullpolicy"], p["imagepullpolicy"])}, s)
	return true
}

// istioProxy finds Istio's sidecar image, which is split over hub, tag and proxy.image.
func (w *walker) istioProxy(fields kube.Fields, s scope) {
	name := kube.Object{Fields: fields}.Text("proxy", "image")
	if name == "" || strings.Contains(name, "/") || fields["hub"] == nil || s.secret > 0 {
		return
	}
	p := partsOf([]string{"hub", "tag", "variant"}, fields)
	if p["variant"] != "" {
		p["tag"] += "-" + p["variant"]
	}
	if ref, ok := parse(p.join("", name)); ok && isPinned(ref) {
		w.enter(".proxy.image")
		w.add(Found{Ref: ref.String(), Guessed: true}, s)
		w.leave()
	}
}
