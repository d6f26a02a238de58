// Package sbomtest checks documents against CycloneDX's schema.
package sbomtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/bundler/bundler/internal/dev/ocitest"
)

// Validate checks a document against version 1.6 of the schema.
func Validate(document []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err != nil {
		return err
	}
	return schema().Validate(value)
}

var schema = sync.OnceValue(officialSchema)

// officialSchema compiles the copy of the specification's schema that the CycloneDX module ships.
func officialSchema() *jsonschema.Schema {
	module := ocitest.Must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go").Output())
	compiler := jsonschema.NewCompiler()
	const base = "http://cyclonedx.org/schema/"
	for _, name := range []string{"bom-1.6.schema.json", "spdx.schema.json"} {
		data := ocitest.Must(os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "schema", name)))
		if err := compiler.AddResource(base+name, ocitest.Must(jsonschema.UnmarshalJSON(bytes.NewReader(data)))); err != nil {
			panic(err)
		}
	}
	// The module lacks the schema of embedded signatures, which our documents must not have.
	signature := map[string]any{"definitions": map[string]any{"signature": false}}
	if err := compiler.AddResource(base+"jsf-0.82.schema.json", signature); err != nil {
		panic(err)
	}
	return compiler.MustCompile(base + "bom-1.6.schema.json")
}
