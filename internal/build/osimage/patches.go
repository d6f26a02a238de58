package osimage

import (
	"bytes"
	"debug/buildinfo"
	"runtime/debug"
	"slices"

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
// another architecture, so it is not run.
func patchesOf(program []byte) (*update.Patches, error) {
	info, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil || !bytes.Contains(program, []byte(update.Marker)) {
		return nil, nil //nolint:nilerr // a program that does not say how it was built is not known to follow any
	}
	patches := &update.Patches{Version: patch.Version, Encoders: map[patch.Encoder]store.Digest{}}
	for _, e := range sharedEncoders(info, ownBuild()) {
		if patches.Encoders[e], err = e.Fingerprint(); err != nil {
			return nil, err
		}
	}
	return patches, nil
}

// sharedEncoders lists the encoders that have the same version of the same library behind them in both programs.
func sharedEncoders(a, b *debug.BuildInfo) []patch.Encoder {
	return slices.DeleteFunc(patch.Encoders(), func(e patch.Encoder) bool { return e.Library(a) == "" || e.Library(a) != e.Library(b) })
}
