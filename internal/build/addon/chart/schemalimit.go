package chart

import (
	"reflect"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// maxSchemaChecks limits how often a part of a schema is applied to a value. References can make that exponential.
const maxSchemaChecks = 1_000_000

// validate is schema.Validate, but returns ErrEndless past the limit. It changes the schema.
func validate(schema *jsonschema.Schema, values map[string]any) (err error) {
	counter := &checkCounter{}
	counter.attach(reflect.ValueOf(schema), map[*jsonschema.Schema]bool{})
	defer func() {
		// The validator has no other way to be stopped.
		if counter.checks > maxSchemaChecks && recover() != nil {
			err = ErrEndless
		}
	}()
	return schema.Validate(values)
}

type checkCounter struct{ checks int }

// counting wraps a schema's format, which may be nil. The validator checks it before it follows any reference.
func (c *checkCounter) counting(format *jsonschema.Format) *jsonschema.Format {
	if format == nil {
		format = &jsonschema.Format{Validate: func(any) error { return nil }}
	}
	return &jsonschema.Format{Name: format.Name, Validate: func(value any) error {
		c.checks++
		if c.checks > maxSchemaChecks {
			panic(ErrEndless)
		}
		return format.Validate(value)
	}}
}

// attach adds c to every schema that v leads to.
func (c *checkCounter) attach(v reflect.Value, seen map[*jsonschema.Schema]bool) {
	if !v.IsValid() || !v.CanInterface() {
		return
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if schema, ok := v.Interface().(*jsonschema.Schema); ok && schema != nil && v.Kind() == reflect.Pointer {
			if seen[schema] {
				return
			}
			seen[schema], schema.Format = true, c.counting(schema.Format)
		}
		c.attach(v.Elem(), seen)
	case reflect.Struct:
		for i := range v.NumField() {
			c.attach(v.Field(i), seen)
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			c.attach(item, seen)
		}
	default:
	}
}
