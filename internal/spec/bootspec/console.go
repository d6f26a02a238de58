package bootspec

// What every console shows above its login prompt.
const (
	// BannerFile has the node's name, addresses and state. `bundler-node console --watch` keeps it current.
	BannerFile = "/run/bundler/banner.issue"
	// NotesDir adds lines to the banner. Any program, /init included, may put a file of plain text there, and remove it
	// when it no longer applies. The text needs no escaping. Files are shown in the order of their names, and one whose
	// name starts with a dot is skipped.
	NotesDir = "/run/bundler/console.d"
)
