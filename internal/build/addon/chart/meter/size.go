package meter

import (
	"reflect"
	"strings"
)

const (
	// maxNesting limits the lists and dicts inside one another. A dict that holds itself reaches it.
	maxNesting = 1000
	// maxNodes limits the items in a value that is printed, copied or converted. YAML takes 2 KiB for each.
	maxNodes = 200_000

	// These are about the memory of a dict with no keys, and of each key.
	dictSize = 256
	keySize  = 64
)

// extent is the size of a value when it is written out, so what it holds twice counts twice.
type extent struct{ nodes, text int64 }

// read pays for going through all of v, and refuses a value that is too large or deep for that.
func (m *Meter) read(v reflect.Value) (e extent) {
	m.measure(v, 0, &e)
	m.work(2*(e.nodes-1) + e.text/256)
	return e
}

// encode pays for converting v to YAML, JSON or TOML.
func (m *Meter) encode(v reflect.Value) {
	e := m.read(v)
	m.work(100 + 20*e.nodes + e.text/4)
}

// parse pays for converting text to a value.
func (m *Meter) parse(text reflect.Value) {
	if text.Kind() == reflect.Interface {
		text = text.Elem()
	}
	if text.Kind() != reflect.String {
		return
	}
	// This counts more items than there are, so it may only pay for them.
	size, items := int64(text.Len()), int64(strings.Count(text.String(), "\n")+strings.Count(text.String(), ","))
	m.work(100 + 20*items + size/4)
	m.build(size + keySize*items)
}

// sortKeys pays for what range does to a dict before the first iteration, which may also be the last.
func (m *Meter) sortKeys(v reflect.Value) {
	if dict := asDict(v); dict.IsValid() {
		m.work(10 * int64(dict.Len()))
	}
}

// made pays for a function's result, but not for what that shares with the arguments.
func (m *Meter) made(v reflect.Value) {
	size := ownSize(v)
	m.work(size / 64)
	m.build(size)
}

func ownSize(v reflect.Value) int64 {
	switch v.Kind() {
	case reflect.Interface:
		return ownSize(v.Elem())
	case reflect.String:
		return int64(v.Len())
	case reflect.Slice:
		return int64(v.Len()) * int64(v.Type().Elem().Size())
	case reflect.Map:
		return dictSize + keySize*int64(v.Len())
	default:
		return 0
	}
}

func (m *Meter) measure(v reflect.Value, depth int64, e *extent) {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	m.visit(depth, e)
	switch v.Kind() {
	case reflect.String:
		e.text += int64(v.Len())
	case reflect.Slice:
		if v.Type().Elem().Kind() == reflect.Uint8 {
			e.text += int64(v.Len())
			break
		}
		for i := range v.Len() {
			m.measure(v.Index(i), depth+1, e)
		}
	case reflect.Map:
		for iter := v.MapRange(); iter.Next(); {
			e.text += ownSize(iter.Key())
			m.measure(iter.Value(), depth+1, e)
		}
	default:
		// A template cannot put anything into a struct, so none is large.
		e.text += 8
	}
	m.fit(float64(e.text))
}

// visit counts one more item, and its indentation.
func (m *Meter) visit(depth int64, e *extent) {
	e.nodes, e.text = e.nodes+1, e.text+2*depth
	if depth > maxNesting || e.nodes > maxNodes {
		m.refuse("uses a value that holds itself, or is over the limit of %d items or %d levels", maxNodes, maxNesting)
	}
}

// overlap measures the part of src that a merge into dst goes through. That may be small though src holds itself.
func (m *Meter) overlap(dst, src reflect.Value, depth int64, e *extent) {
	for iter := src.MapRange(); iter.Next(); {
		m.visit(depth, e)
		into, from := asDict(dst.MapIndex(iter.Key())), asDict(iter.Value())
		if into.IsValid() && from.IsValid() {
			m.overlap(into, from, depth+1, e)
		}
	}
}

// asDict returns the zero Value unless v is a dict.
func asDict(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Map || v.Type().Key() != reflect.TypeFor[string]() {
		return reflect.Value{}
	}
	return v
}
