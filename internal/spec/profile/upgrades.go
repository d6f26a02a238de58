package profile

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/bundler/bundler/pkg/sign"
)

// DefaultHealthTimeout is the HealthTimeout of a profile that sets none.
const DefaultHealthTimeout = 15 * time.Minute

// Upgrades says which updates a node takes, and how it judges them.
type Upgrades struct {
	// Version orders the disks of one RKE2 version.
	Version int64
	// Keys are trusted besides those that sign the build. Each is one public key in canonical PEM.
	Keys          [][]byte
	HealthTimeout time.Duration
}

func (l *loader) upgrades(system value) Upgrades {
	u := Upgrades{Version: system.Get("version").Int(0, math.MaxInt64), HealthTimeout: DefaultHealthTimeout}
	if timeout := system.Get("healthTimeout"); timeout.IsSet() {
		var err error
		if u.HealthTimeout, err = time.ParseDuration(timeout.Text()); err != nil || u.HealthTimeout < 10*time.Second || u.HealthTimeout > 24*time.Hour {
			timeout.Errorf("%.40q is not a time from 10s to 24h; give one with its unit, such as 15m", timeout.Text())
		}
	}
	for _, item := range system.Get("updateKeys").Items() {
		if key := l.publicKey(item); key != nil && !slices.ContainsFunc(u.Keys, func(other []byte) bool { return bytes.Equal(other, key) }) {
			u.Keys = append(u.Keys, key)
		}
	}
	return u
}

// publicKey never repeats what a file holds, or text that was pasted in its place, since either may be a secret.
func (l *loader) publicKey(v value) []byte {
	if strings.Contains(v.Text(), "-----BEGIN") {
		v.Errorf("this is PEM text; save the public key in a file, and give its path")
		return nil
	}
	file, info := l.path(v)
	if info == nil {
		return nil
	}
	if !info.Mode().IsRegular() {
		v.Errorf("%s is not a regular file; name each key's file", file.Host)
		return nil
	}
	// A clean path is never taken for a KMS or a variable, so nothing is waited for.
	key, err := sign.LoadPublicKey(context.Background(), file.Host)
	if err != nil {
		v.Errorf("%v", err)
		return nil
	}
	return key.PEM()
}
