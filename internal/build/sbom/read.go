package sbom

import (
	"cmp"
	"encoding/json"

	cdx "github.com/CycloneDX/cyclonedx-go"

	"github.com/bundler/bundler/internal/base/failure"
)

// Decode reads a document that says what it is about.
func Decode(data []byte) (*cdx.BOM, error) {
	var bom cdx.BOM
	if err := json.Unmarshal(data, &bom); err != nil {
		return nil, failure.Verification.Errorf("the SBOM is malformed: %w", err)
	}
	if bom.Metadata == nil || bom.Metadata.Component == nil {
		return nil, failure.Verification.Errorf("the SBOM does not say what it describes")
	}
	return &bom, nil
}

// Items returns a list of the CycloneDX library, in which nil stands for an empty one.
func Items[S ~[]E, E any](list *S) S {
	if list == nil {
		return nil
	}
	return *list
}

// Values returns the values of a component's properties that have one name.
func Values(component cdx.Component, name string) (values []string) {
	for _, property := range Items(component.Properties) {
		if property.Name == name {
			values = append(values, property.Value)
		}
	}
	return values
}

// Licences returns a component's licences as text.
func Licences(component cdx.Component) (names []string) {
	for _, choice := range Items(component.Licenses) {
		if choice.License != nil {
			choice.Expression = cmp.Or(choice.License.ID, choice.License.Name)
		}
		names = append(names, choice.Expression)
	}
	return names
}
