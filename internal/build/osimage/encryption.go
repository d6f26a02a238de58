package osimage

import "github.com/bundler/bundler/internal/spec/bootspec"

func encryption(Input) *bootspec.Encryption { return nil }
