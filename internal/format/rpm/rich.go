package rpm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
)

// maxRichDepth is far above real dependencies, which nest three or four deep.
const maxRichDepth = 32

// Operator joins the operands of a rich dependency.
type Operator string

// If and Unless take a subject, a condition and perhaps an "else" operand.
const (
	And     Operator = "and"
	Or      Operator = "or"
	If      Operator = "if"
	Unless  Operator = "unless"
	With    Operator = "with"
	Without Operator = "without"
)

// Expression is a parsed dependency: an operator with operands, or else a plain Leaf.
type Expression struct {
	Operator Operator
	Operands []Expression
	Leaf     Dependency
}

// IsRich reports whether the dependency is an expression in parentheses.
func (d Dependency) IsRich() bool { return strings.HasPrefix(d.Name, "(") }

// Expression parses a rich dependency. A plain one gives a single leaf.
func (d Dependency) Expression() (Expression, error) {
	if !d.IsRich() {
		return Expression{Leaf: d}, nil
	}
	p := richParser{d.Name}
	e, err := p.operand(0)
	if err == nil && p.peek() != "" {
		err = errors.New("text follows the last parenthesis")
	}
	if err != nil {
		return Expression{}, failure.Input.Errorf("%.200q is not a valid dependency: %w", d.Name, err)
	}
	return e, nil
}

func (e Expression) String() string {
	if e.Operator == "" {
		return e.Leaf.String()
	}
	parts := []string{e.Operands[0].String()}
	for i, operand := range e.Operands[1:] {
		word := string(e.Operator)
		if i == 1 && e.Operator.isConditional() {
			word = "else"
		}
		parts = append(parts, word, operand.String())
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func (o Operator) isConditional() bool { return o == If || o == Unless }

var opsBySign = map[string]Op{
	"<": Less, "<=": Less | Equal, "=<": Less | Equal, "=": Equal, "==": Equal, ">=": Greater | Equal, "=>": Greater | Equal, ">": Greater,
}

// ParseDependency reads one dependency as a spec file writes it: "a", "a >= 2:1.0-1" or "(a or b)".
func ParseDependency(text string) (Dependency, error) {
	switch words := strings.Fields(text); {
	case len(words) > 0 && words[0][0] == '(':
		d := Dependency{Name: strings.TrimSpace(text)}
		_, err := d.Expression()
		return d, err
	case len(words) == 1:
		return Dependency{Name: words[0]}, nil
	case len(words) == 3 && opsBySign[words[1]] != 0:
		return Dependency{Name: words[0], Op: opsBySign[words[1]], EVR: new(splitEVR(words[2]))}, nil
	}
	return Dependency{}, failure.Input.Errorf(`%.200q is not a dependency such as "jq" or "jq >= 1.6"`, text)
}

// Overlaps reports whether some version meets both dependencies, whatever their names.
func (d Dependency) Overlaps(other Dependency) bool {
	a, b := d.EVR, other.EVR
	if a == nil || b == nil {
		return true
	}
	order := cmp.Or(cmp.Compare(a.Epoch, b.Epoch), compareVersions(a.Version, b.Version))
	switch {
	case order != 0:
	case a.Release != "" && b.Release != "":
		order = compareVersions(a.Release, b.Release)
	case a.Release != "" && other.Op&Equal != 0, b.Release != "" && d.Op&Equal != 0:
		// A version without a release stands for all of its releases.
		return true
	}
	switch {
	case order < 0:
		return d.Op&Greater != 0 || other.Op&Less != 0
	case order > 0:
		return d.Op&Less != 0 || other.Op&Greater != 0
	}
	return d.Op&other.Op != 0
}

type richParser struct{ rest string }

// peek returns a parenthesis or a word. A word may hold parentheses of its own, as perl(strict) does.
func (p *richParser) peek() string {
	p.rest = strings.TrimLeft(p.rest, " \t\r\n")
	if strings.HasPrefix(p.rest, "(") || strings.HasPrefix(p.rest, ")") {
		return p.rest[:1]
	}
	depth := 0
	for i := range len(p.rest) {
		switch p.rest[i] {
		case ' ', '\t', '\r', '\n':
			return p.rest[:i]
		case '(':
			depth++
		case ')':
			depth--
			if depth < 0 {
				return p.rest[:i]
			}
		}
	}
	return p.rest
}

func (p *richParser) next() string {
	token := p.peek()
	p.rest = p.rest[len(token):]
	return token
}

func (p *richParser) word() (string, error) {
	word := p.next()
	if word == "" || word == "(" || word == ")" || strings.Count(word, "(") != strings.Count(word, ")") {
		return "", errors.New("a name or a version is missing, or lacks a parenthesis")
	}
	return word, nil
}

func (p *richParser) operand(depth int) (Expression, error) {
	if p.peek() == "(" {
		p.next()
		return p.group(depth + 1)
	}
	name, err := p.word()
	leaf := Dependency{Name: name, Op: opsBySign[p.peek()]}
	if err == nil && leaf.Op != 0 {
		p.next()
		var version string
		version, err = p.word()
		leaf.EVR = new(splitEVR(version))
	}
	return Expression{Leaf: leaf}, err
}

func (p *richParser) group(depth int) (Expression, error) {
	if depth > maxRichDepth {
		return Expression{}, fmt.Errorf("it nests deeper than the limit of %d", maxRichDepth)
	}
	var e Expression
	for {
		operand, err := p.operand(depth)
		if err != nil {
			return Expression{}, err
		}
		e.Operands = append(e.Operands, operand)
		switch word := Operator(p.next()); {
		case word == ")" && e.Operator == "":
			return operand, nil
		case word == ")":
			if (e.Operator == With || e.Operator == Without) && !e.matchesSinglePackage() {
				return Expression{}, fmt.Errorf("%s cannot hold and, if or unless", e.Operator)
			}
			return e, nil
		case word == "":
			return Expression{}, errors.New("a parenthesis is not closed")
		case e.Operator == "" && slices.Contains([]Operator{And, Or, If, Unless, With, Without}, word):
			e.Operator = word
		case word == e.Operator && (word == And || word == Or || word == With):
		case word == "else" && e.Operator.isConditional() && len(e.Operands) == 2:
		default:
			return Expression{}, fmt.Errorf("%.20q cannot stand here", word)
		}
	}
}

func (e Expression) matchesSinglePackage() bool {
	return e.Operator != And && !e.Operator.isConditional() &&
		!slices.ContainsFunc(e.Operands, func(operand Expression) bool { return !operand.matchesSinglePackage() })
}
