package profile

import (
	_ "embed"

	"github.com/bundler/bundler/internal/base/yamldoc"
)

// APIVersion is the version of the profile format.
const APIVersion = "bundler/v1"

//go:embed starter.yaml
var starter string

// Starter returns a commented profile to begin with.
func Starter() string { return starter }

// Schema returns the JSON Schema of a profile, for editors.
func Schema() ([]byte, error) { return format.JSONSchema("bundler profile") }

type shape = yamldoc.Shape

func text(key, doc string, choices ...string) shape {
	return shape{Key: key, Type: yamldoc.Text, Doc: doc, Choices: choices}
}
func boolean(key, doc string) shape { return shape{Key: key, Type: yamldoc.Boolean, Doc: doc} }
func integer(key, doc string) shape { return shape{Key: key, Type: yamldoc.Integer, Doc: doc} }
func free(key, doc string) shape    { return shape{Key: key, Type: yamldoc.Free, Doc: doc} }
func object(key, doc string, fields ...shape) shape {
	return shape{Key: key, Type: yamldoc.Object, Doc: doc, Fields: fields}
}
func listOf(key, doc string, item shape) shape {
	return shape{Key: key, Type: yamldoc.List, Doc: doc, Item: &item}
}
func texts(key, doc string, choices ...string) shape {
	return listOf(key, doc, text("", "", choices...))
}
func mapOf(key, doc string, item shape) shape {
	return shape{Key: key, Type: yamldoc.Map, Doc: doc, Item: &item}
}

// named is a list of objects whose first field identifies them when profiles are merged.
func named(key, doc string, fields ...shape) shape {
	list := listOf(key, doc, object("", "", fields...))
	list.MergeBy = fields[0].Key
	return list
}

func short(s shape) shape {
	s.Short = true
	return s
}

var format = object("", "A bundler profile declares everything that an air-gapped RKE2 cluster needs.",
	text("apiVersion", "The version of this format.", APIVersion),
	text("name", "The name of the bundle and of its output directory: lower-case letters, digits, '-', '_' and '.'."),
	texts("extends", "Paths of profiles to inherit from. Later ones override earlier ones, and this profile overrides them all."),
	texts("arch", "The nodes' architectures. Default: amd64.", "amd64", "arm64"),
	rke2Shape, rpmShape, cniPluginsShape, networkShape, addonsShape, imagesShape,
	texts("waive", "Findings to accept, by the names that the error message prints."),
	filesShape, clusterShape, sitesShape, secretsShape, osShape,
)
