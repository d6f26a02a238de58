package profile

import "github.com/bundler/bundler/internal/spec/bootspec"

var volumesShape = object("volumes", "Further drives for data.")

func readVolumes(value) []bootspec.Volume { return nil }
