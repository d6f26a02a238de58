package rpmrepo

import (
	"fmt"
	"math/rand/v2"
)

// Random returns about ten entangled packages named a to f, of which a is always there.
func Random(seed uint64) []Spec {
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	var specs []Spec
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		for _, i := range g.Perm(len(versions))[:1+g.IntN(2)] {
			spec := Spec{Name: name, Version: versions[i], Release: "1", Epoch: g.IntN(8) / 7, Arch: g.pick("noarch", "x86_64")}
			spec.Requires = g.some(3, 2, func() string { return g.rich(2, "if") })
			spec.Conflicts = g.some(1, 3, func() string { return g.rich(1, "unless") })
			spec.Obsoletes = g.some(1, 8, func() string { return g.pick("a", "b", "c", "d", "e", "f") + g.constraint() })
			spec.Provides = g.some(2, 2, func() string { return g.pick("v", "w") + g.pick("", " = 1", " = 2-1", " = 1:1") })
			for _, path := range g.some(1, 3, g.path) {
				spec.Files = append(spec.Files, File{Path: path})
			}
			specs = append(specs, spec)
		}
	}
	return specs
}

// RandomTies returns packages named a to l, of which a needs capabilities that several of the others provide. Only
// weak dependencies, obsoletes and versions tell those apart. It also returns a package for a host to have, named z.
func RandomTies(seed uint64) (available []Spec, installed Spec) {
	g := generator{rand.New(rand.NewPCG(seed, 2))}
	names := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"}
	name := func() string { return g.pick(names[1:]...) }
	virtual := func() string { return g.pick("u", "v", "w") }
	need := func() string { return g.pick(name(), virtual(), virtual(), "("+name()+" or "+name()+")") }
	weak := func(conditional string) func() string {
		return func() string {
			other := g.pick(name(), "a", "z")
			return g.pick(name(), name(), other, name()+" >= 2", "("+name()+" "+g.pick("and", "or", conditional)+" "+other+")")
		}
	}
	for _, own := range names {
		for _, version := range []string{"1", "2"}[:1+g.IntN(4)/3] {
			available = append(available, Spec{
				Name: own, Version: version, Requires: g.some(1, 4, need), Obsoletes: g.some(1, 16, name),
				Provides:   g.some(1, 1, func() string { return virtual() + g.pick("", "", "", " = 1", " = 2") }),
				Recommends: g.some(1, 4, weak("if")), Suggests: g.some(2, 3, weak("if")),
				Supplements: g.some(1, 8, weak("unless")), Enhances: g.some(1, 6, weak("unless")),
			})
		}
	}
	for i := range available {
		if available[i].Name == "a" {
			available[i].Provides, available[i].Requires = nil, []string{virtual(), need()}
		}
	}
	return available, Spec{Name: "z", Recommends: g.some(1, 3, weak("if")), Suggests: g.some(1, 2, weak("if"))}
}

var versions = []string{"1", "2~rc1", "2", "2^git1", "10"}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) path() string { return g.pick("/usr/bin/tool", "/usr/share/data") }

func (g generator) some(most, oneIn int, next func() string) []string {
	var list []string
	for range most {
		if g.IntN(oneIn) == 0 {
			list = append(list, next())
		}
	}
	return list
}

func (g generator) constraint() string {
	if g.IntN(2) == 0 {
		return ""
	}
	return " " + g.pick("<", "<=", "=", ">=", ">") + " " + g.pick("", "", "", "", "1:") + g.pick(versions...) + g.pick("", "", "-1")
}

func (g generator) capability() string {
	return g.pick("a", "b", "c", "d", "e", "f", "v", "w") + g.constraint()
}

// rich uses only the conditional that rpm allows in its place: if under and, unless under or.
func (g generator) rich(depth int, conditional string) string {
	if depth == 0 || g.IntN(2) == 0 {
		if g.IntN(8) == 0 {
			return g.path()
		}
		return g.capability()
	}
	switch g.IntN(6) {
	case 0:
		return fmt.Sprintf("(%s and %s)", g.rich(depth-1, "if"), g.rich(depth-1, "if"))
	case 1, 2:
		return fmt.Sprintf("(%s or %s)", g.rich(depth-1, "unless"), g.rich(depth-1, "unless"))
	case 3:
		return fmt.Sprintf("(%s %s %s)", g.capability(), g.pick("with", "without"), g.pick("v", "w"))
	}
	return fmt.Sprintf("(%s %s %s%s)", g.rich(depth-1, conditional), conditional, g.capability(), g.pick("", " else "+g.capability()))
}
