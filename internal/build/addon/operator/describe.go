package operator

import (
	"fmt"
	"slices"
	"strings"
)

// describe returns a sentence for each group of images that are unknown for one reason and have the same remedies.
func (r *report) describe(needs []need, verb string) []string {
	var endings []string
	patterns := map[string][]string{}
	for _, n := range needs {
		ending := fmt.Sprintf("where * %s; %s", n.reason(), r.remedies(n))
		if patterns[ending] == nil {
			endings = append(endings, ending)
		}
		if !slices.Contains(patterns[ending], n.ref) {
			patterns[ending] = append(patterns[ending], n.ref)
		}
	}
	sentences := make([]string, len(endings))
	for i, ending := range endings {
		names := strings.Join(patterns[ending], ", ")
		sentences[i] = fmt.Sprintf("makes %s %s %s, %s", needs[0].operator, verb, names, ending)
	}
	return sentences
}

// remedies lists only what would clear the finding: no list helps if nothing at all is known of the name.
func (r *report) remedies(n need) string {
	var all []string
	if n.remedy != "" {
		all = append(all, n.remedy)
	}
	if r.judge.isStale(n) {
		all = append(all, "update images.include and images.lists, which are for another release and lack "+n.listRelease)
	} else if n.ref != unknown {
		all = append(all, "give each full name in images.include or images.lists")
	}
	registry := registryOf(n.ref)
	if registry == unknown {
		registry = `every registry, with "*",`
	}
	return strings.Join(append(all, "mirror "+registry+" in rke2.registries"), ", or ")
}
