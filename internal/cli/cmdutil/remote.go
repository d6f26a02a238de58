package cmdutil

// IsRemote reports whether a BUNDLE argument names a registry, without asking one.
func IsRemote(arg string) bool {
	at, err := locate(arg)
	return err == nil && at.ref.Registry != ""
}
