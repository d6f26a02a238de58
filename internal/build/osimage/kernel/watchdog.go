package kernel

// watchdogDrivers are each loaded only if a matching device is present.
var watchdogDrivers = []string{"i6300esb"}
