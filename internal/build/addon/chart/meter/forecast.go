package meter

import (
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// cost is the size of a call's result, and the steps that it takes beyond reading its arguments.
type cost struct{ size, steps float64 }

// forecast works out the cost of a call before it is made. read is the extent of all its arguments.
type forecast func(args []reflect.Value, read extent) cost

// forecasts covers the functions whose result or work can be far larger than their arguments.
var forecasts = map[string]forecast{
	"until": func(a []reflect.Value, _ extent) cost { return cost{size: 8 * math.Abs(number(a[0]))} },
	"untilStep": func(a []reflect.Value, _ extent) cost {
		return cost{size: 8 * count(a[0].Int(), a[1].Int(), a[2].Int())}
	},
	"seq":    sequence,
	"repeat": func(a []reflect.Value, _ extent) cost { return cost{size: number(a[0]) * length(a[1])} },
	"indent": indented, "nindent": indented,
	"randAlpha": random, "randAlphaNum": random, "randAscii": random, "randNumeric": random,
	"randBytes": func(a []reflect.Value, _ extent) cost { return cost{size: number(a[0]) * 4 / 3} },
	"replace": func(a []reflect.Value, _ extent) cost {
		return cost{size: occurrences(a[2], a[0].String()) * length(a[1])}
	},
	"wrapWith": func(a []reflect.Value, _ extent) cost {
		return cost{size: length(a[2]) / max(number(a[0]), 1) * length(a[1])}
	},
	"join":      func(a []reflect.Value, read extent) cost { return cost{size: float64(read.nodes) * length(a[0])} },
	"splitList": func(a []reflect.Value, _ extent) cost { return cost{size: 16 * occurrences(a[1], a[0].String())} },
	"split":     func(a []reflect.Value, _ extent) cost { return parts(occurrences(a[1], a[0].String())) },
	"splitn": func(a []reflect.Value, _ extent) cost {
		return parts(min(occurrences(a[2], a[0].String()), float64(uint64(a[1].Int()))))
	},
	"concat":     concatenated,
	"printf":     formatted,
	"uniq":       func(a []reflect.Value, read extent) cost { return cost{steps: length(a[0]) * float64(read.nodes) / 4} },
	"without":    func(a []reflect.Value, _ extent) cost { return cost{steps: length(a[0]) * length(a[1]) / 2} },
	"deepCopy":   func(_ []reflect.Value, read extent) cost { return cost{steps: 10 * float64(read.nodes)} },
	"regexMatch": searched, "regexFind": searched, "regexFindAll": searched, "regexSplit": searched,
	"regexReplaceAll": replaced, "regexReplaceAllLiteral": replaced,
	"semver": fixed(20), "semverCompare": fixed(100), "lookup": fixed(100), "buildCustomCert": fixed(10_000),
	// These compute with decimals, or read the file of a time zone.
	"add1f": fixed(30), "addf": fixed(30), "subf": fixed(30), "mulf": fixed(30), "divf": fixed(30),
	"dateInZone": fixed(300), "date_in_zone": fixed(300), "htmlDateInZone": fixed(300),
}

func fixed(steps float64) forecast {
	return func([]reflect.Value, extent) cost { return cost{steps: steps} }
}

func number(v reflect.Value) float64 { return float64(v.Int()) }

// length is that of a string or a list, and 0 for anything else.
func length(v reflect.Value) float64 {
	switch v.Kind() {
	case reflect.Interface:
		return length(v.Elem())
	case reflect.String, reflect.Slice:
		return float64(v.Len())
	default:
		return 0
	}
}

func occurrences(text reflect.Value, part string) float64 {
	return float64(strings.Count(text.String(), part))
}

// count is how many numbers untilStep lists. It never ends if its last step overflows.
func count(start, stop, step int64) float64 {
	switch {
	case step == 0 || start == stop || stop < start != (step < 0):
		return 0
	case step > 0 && stop > math.MaxInt64-step, step < 0 && stop < math.MinInt64-step:
		return math.Inf(1)
	}
	return (float64(stop) - float64(start)) / float64(step)
}

func sequence(args []reflect.Value, _ extent) cost {
	var n float64
	switch p := args[0].Interface().([]int); len(p) {
	case 1:
		n = math.Abs(float64(p[0]))
	case 2:
		n = math.Abs(float64(p[1]) - float64(p[0]))
	case 3:
		n = count(int64(p[0]), int64(p[2]), int64(p[1]))
	}
	return cost{size: 48 * n, steps: 2 * n}
}

func indented(args []reflect.Value, _ extent) cost {
	return cost{size: number(args[0]) * (occurrences(args[1], "\n") + 1)}
}

func random(args []reflect.Value, _ extent) cost {
	return cost{size: number(args[0]), steps: 5 * number(args[0])}
}

func parts(n float64) cost { return cost{size: keySize * n, steps: 2 * n} }

func concatenated(args []reflect.Value, _ extent) (c cost) {
	for i := range args[0].Len() {
		c.size += 16 * length(args[0].Index(i))
	}
	return c
}

// padding matches a verb of printf that has a width, a precision or the index of an argument.
var padding = regexp.MustCompile(`%[-+# ]*[*.\[0-9][*.\[\]0-9]*`)

func formatted(args []reflect.Value, read extent) (c cost) {
	const widest = 1_000_000 // fmt rejects more
	// A list or a dict has each of its items padded.
	items := float64(read.nodes) - length(args[1]) - 1
	for _, verb := range padding.FindAllString(args[0].String(), -1) {
		width, _ := strconv.ParseFloat(strings.TrimLeft(verb, "%-+# ."), 64)
		if strings.Contains(verb, "*") {
			width = widest
		}
		c.size += min(width, widest) * items
		if strings.Contains(verb, "[") {
			c.size += float64(read.text) / max(length(args[1]), 1)
		}
	}
	return c
}

func searched(args []reflect.Value, _ extent) cost {
	return cost{steps: 50 + 5*length(args[0]) + length(args[1])/4}
}

func replaced(args []reflect.Value, read extent) cost {
	c, text, with := searched(args, read), args[1], args[2]
	c.size = (length(text) + 1) * length(with)
	if c.size <= maxValue {
		return c
	}
	// That supposed a match at every byte, so count the matches before refusing.
	c.size = length(text) * occurrences(with, "$")
	if pattern, err := regexp.Compile(args[0].String()); err == nil {
		pattern.ReplaceAllStringFunc(text.String(), func(string) string {
			c.size += length(with)
			return ""
		})
	}
	return c
}
