package kube

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/bundler/bundler/internal/base/yamlout"
)

var style = yamlout.Style{Quote: yamlout.Word, Blocks: true, MaxKey: 1000}

// Encode writes objects as one YAML stream with sorted keys.
func Encode(objects []Object) ([]byte, error) {
	var out bytes.Buffer
	for i, object := range objects {
		// A caller's maps may hold any Go type; JSON reduces them to six.
		data, err := json.Marshal(object.Fields)
		if err != nil {
			return nil, fmt.Errorf("%s: cannot write %s: %w", object.Origin, object, err)
		}
		if i > 0 {
			out.WriteString("---\n")
		}
		values, _ := jsonValues(data)
		for _, value := range values {
			out.Write(style.Marshal(value))
		}
	}
	return out.Bytes(), nil
}
