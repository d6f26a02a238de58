package chart

import (
	"regexp"
	"slices"
	"strings"
)

// separator is where Helm splits a template's output. Unlike in YAML, the next document may start on the same line.
var separator = regexp.MustCompile(`(?m)^---`)

// Manifest returns the file's documents as Helm sends them: split at every line that starts with ---, and each without
// the space around it. They stay on their lines where possible, so that an error's line number fits the output.
func (f File) Manifest() []byte {
	if crdFile.MatchString(f.Path) {
		return []byte(f.Content)
	}
	var out strings.Builder
	written, line := 0, 0
	for _, part := range separator.Split(strings.TrimSpace(f.Content), -1) {
		if document := strings.TrimSpace(part); document != "" {
			if out.Len() > 0 {
				out.WriteString("---\n")
				written++
			}
			leading, _, _ := strings.Cut(part, document)
			padding := max(line+strings.Count(leading, "\n")-written, 0)
			out.WriteString(strings.Repeat("\n", padding) + document + "\n")
			written += padding + strings.Count(document, "\n") + 1
		}
		line += strings.Count(part, "\n")
	}
	return []byte(out.String())
}

var hookEvents = []string{
	"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete", "post-delete", "test", "test-success",
}

// Skips reports whether Helm leaves out an object of this file that has these annotations. It does so for a hook with
// an event that it does not know, such as the crd-install of Helm 2.
func (f File) Skips(annotations map[string]any) bool {
	events, isHook := annotations["helm.sh/hook"]
	if !isHook || crdFile.MatchString(f.Path) {
		return false
	}
	text, _ := events.(string)
	return slices.ContainsFunc(strings.Split(strings.ToLower(text), ","), func(event string) bool {
		return !slices.Contains(hookEvents, strings.TrimSpace(event))
	})
}
