package discover

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

var sourceWords = []string{"chart", "charts", "helm", "git", "source", "artifact"}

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

// locate puts the registry and repository from the keys that start with prefix in front of a name that lacks them.
func (p parts) locate(prefix, name string) string {
	// Only a registry goes in front of acme/app:v1. A repository beside it is then one for backups or source code.
	whole := strings.Contains(name, "/") && strings.Contains(name, ":")
	for _, key := range []string{"repository", "repo", "registry", "hub"} {
		outer := strings.TrimSuffix(p[prefix+key], "/")
		if isQualified(name) || outer == "" || outer == name || strings.HasPrefix(name, outer+"/") {
			continue
		}
		if located := outer + "/" + name; !whole || isQualified(located) && !foreignName.MatchString(located) {
			name = located
		}
	}
	return name
}

// join adds to name the registry, tag and digest from the keys that start with prefix.
func (p parts) join(prefix, name string) string {
	name = p.locate(prefix, name)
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
func (w *walker) imageFields(parent string, keys []string, fields kube.Fields, off switchedOff, s scope) map[string]bool {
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
		inner := s.under(key)
		inner.off = s.off || off.covers(key)
		w.enter(step(key))
		if whole {
			taken[key] = w.imageField(parent, key, name, p, fields, inner)
		} else if p["image"] == "" {
			taken[key] = w.repositoryField(parent, key, name, p, inner)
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
	m := mention{text: joined, ref: ref, named: true, assembled: joined != name, pullPolicy: p[folded+"pullpolicy"]}
	if main {
		m.pullPolicy = cmp.Or(p["imagepullpolicy"], p["pullpolicy"])
	}
	w.addMention(m, s)
	return true
}

func isRepositoryKey(parent, key string) bool {
	key = fold(key)
	return strings.HasSuffix(key, "repository") || strings.HasSuffix(key, "imagerepo") || (key == "name" || key == "repo") && isImageKey(parent)
}

// repositoryField requires a tag or digest, because a chart or an operator has its own default rather than latest.
func (w *walker) repositoryField(parent, key, name string, p parts, s scope) bool {
	// Without an image key, a repository and a tag may be those of a chart or of source code.
	ofSource := hasAny(wordsOf(parent+" "+key), sourceWords)
	key = fold(key)
	prefix := ""
	if key != "name" {
		prefix = strings.TrimSuffix(strings.TrimSuffix(key, "repository"), "repo")
	}
	text := p.join(prefix, name)
	underImage := strings.HasSuffix(prefix, "image") || prefix == "" && isImageKey(parent)
	inRegistry := isQualified(text) && !foreignName.MatchString(text) && !ofSource
	switch {
	case underImage && p["name"] != "" && key == "repository" && !isImageList(parent):
		return false
	case !underImage && (s.secret > 0 || p[prefix+"tag"] == "" && p[prefix+"digest"] == "" || !strings.Contains(text, "/")):
		return false
	case !underImage && prefix != "" && !inRegistry:
		return false
	case key == "name" && (s.machines || isImageList(parent) && p["repository"] != "" || !strings.Contains(text, "/")):
		return false
	case underImage && w.refusePlaceholder(name, s):
		return true
	}
	ref, ok := parse(text)
	if !ok || !isPinned(ref) {
		return false
	}
	policy := cmp.Or(p["pullpolicy"], p["imagepullpolicy"])
	named := underImage || policy != "" || inRegistry
	w.addMention(mention{text: text, ref: ref, named: named, assembled: text != name, pullPolicy: policy}, s)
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
	text := p.join("", name)
	if ref, ok := parse(text); ok && isPinned(ref) {
		w.enter(".proxy.image")
		w.addMention(mention{text: text, ref: ref, named: true, assembled: true}, s)
		w.leave()
	}
}
