package bootspec

// Volume is a further drive that a node mounts at Path.
type Volume struct {
	Path string `json:"path"`
}
