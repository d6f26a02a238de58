package patch

import (
	"runtime/debug"
	"strings"
)

const compressModule = "github.com/klauspost/compress"

// Library names the code behind the encoder in a program, with its version. It returns "" if that cannot be told.
func (e Encoder) Library(program *debug.BuildInfo) string {
	if strings.HasPrefix(string(e), "deflate-") {
		return program.GoVersion
	}
	for _, module := range program.Deps {
		if module.Path == compressModule && module.Replace == nil {
			return module.Path + "@" + module.Version
		}
	}
	return ""
}
