package osimage

import (
	"bytes"
	"debug/buildinfo"
	"runtime/debug"

	"github.com/bundler/bundler/internal/artifact/patch"
	"github.com/bundler/bundler/internal/artifact/update"
	"github.com/bundler/bundler/pkg/store"
)

func ownBuild() *debug.BuildInfo {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info
	}
	return &debug.BuildInfo{}
}

// patchesOf says which patches a node's program can follow, or returns nil if it follows none. The program may be for
// another architecture, so it is not run. It is taken to have one of this program's encoders if the same version of the
// same library is behind that.
func patchesOf(program []byte, own *debug.BuildInfo) (*update.Patches, error) {
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil || !bytes.Contains(program, []byte(update.Marker)) {
		return nil, nil
	}
	patches := &update.Patches{Version: patch.Version, Encoders: map[patch.Encoder]store.Digest{}}
	for _, e := range patch.Encoders() {
		if library := e.Library(own); library == "" || library != e.Library(info) {
			continue
		}
		if patches.Encoders[e], err = e.Fingerprint(); err != nil {
			return nil, err
		}
	}
	return patches, nil
}
