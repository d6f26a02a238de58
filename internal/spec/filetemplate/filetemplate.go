// Package filetemplate fills in the templates of a profile's files. The build fills in one that gives the same text
// everywhere, and a node fills in one that depends on the node or on its site.
package filetemplate

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"text/template"

	"github.com/bundler/bundler/internal/base/bytesize"
)

// ErrUnknown means that a template writes a fact that the node does not have.
var ErrUnknown = errors.New("the template writes a fact that the node lacks")

// MisspeltError means that a template names a fact that no node has.
type MisspeltError struct{ cause string }

func (e MisspeltError) Error() string { return e.cause + "; a template sees " + factNames }

// Template is a parsed template. It is not safe for concurrent use.
type Template struct {
	parsed *template.Template
	budget textBudget
	reads  reads
}

// Parse reads the template of the file at name.
func Parse(name string, source []byte) (*Template, error) {
	text := string(source)
	if len(text) > MaxSize {
		return nil, fmt.Errorf("the template is larger than the limit of %s; split it", bytesize.Size(MaxSize))
	}
	// The parser does not limit nesting, and a million nested actions overflow the stack.
	if strings.Count(text, "{{") > maxActions {
		return nil, fmt.Errorf("the template has more actions than the limit of %d; split it", maxActions)
	}
	t := &Template{}
	parsed, err := template.New(path.Base(name)).Funcs(t.budget.functions()).Parse(text)
	if err != nil {
		return nil, err
	}
	t.parsed, t.reads = parsed, readsOf(parsed)
	for _, named := range parsed.Templates() {
		markRound(named.Root)
		markLoops(named.Root)
		markCall(named.Root)
	}
	return t, nil
}

// UsesNode reports whether the text may differ between the nodes of one site.
func (t *Template) UsesNode() bool { return t.reads.any("Node") }

// UsesSite reports whether the text may differ between sites.
func (t *Template) UsesSite() bool {
	return t.reads.any("Node", "Site", "Server", "Nodes", "PodCIDR", "PodCIDRs", "ServiceCIDR", "ServiceCIDRs")
}

// Render fills in the template. A fact is never read as a template itself.
func (t *Template) Render(facts Facts) ([]byte, error) {
	t.budget = textBudget{strict: t.UsesNode()}
	out := output{Buffer: bytesize.Buffer{Limit: MaxSize}, strict: t.UsesNode()}
	switch err := t.parsed.Execute(&out, facts); {
	case out.Err() != nil:
		return nil, fmt.Errorf("what the template writes is %w", out.Err())
	case errors.Is(err, ErrUnknown):
		return nil, fmt.Errorf("%w: %s; give the node that in cluster.nodes, or test for it, as in {{with .Node.IP}}{{.}}{{end}}", ErrUnknown, facts.Node.lacks(t.reads))
	case errors.Is(err, errRounds) || errors.Is(err, errDepth) || errors.Is(err, errText):
		return nil, err
	case err != nil:
		cause, _, misspelt := strings.Cut(err.Error(), " in type filetemplate.")
		if misspelt {
			return nil, MisspeltError{cause}
		}
		return nil, fmt.Errorf("%s; a template sees %s", cause, factNames)
	}
	return out.Bytes(), nil
}
