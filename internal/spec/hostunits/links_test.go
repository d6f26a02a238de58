package hostunits

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// NetworkManager gets providerLinks, and prepare.sh has a list of its own so that it never routes through a CNI.
func TestTheScriptSkipsEveryInterfaceThatAProviderCreates(t *testing.T) {
	t.Parallel()
	arm := regexp.MustCompile(`(?m)^\s*"\$dummy" \| (.*)\) ;;$`).FindStringSubmatch(script)
	if arm == nil {
		t.Fatal("links() in prepare.sh has no list of interfaces to skip")
	}
	for provider, links := range providerLinks {
		for link := range strings.FieldsSeq(links) {
			for _, name := range []string{strings.ReplaceAll(link, "*", ""), strings.ReplaceAll(link, "*", ".1")} {
				matches := func(pattern string) bool {
					ok, _ := path.Match(pattern, name)
					return ok
				}
				if !slices.ContainsFunc(strings.Split(arm[1], " | "), matches) {
					t.Errorf("%s creates %s, which prepare.sh would take for the node's own", provider, name)
				}
			}
		}
	}
}
