package profile_test

import (
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bundler/bundler/internal/spec/profile"
	"github.com/bundler/bundler/pkg/sign"
)

func TestUpgradeSettings(t *testing.T) {
	if testing.Short() {
		t.Skip("encrypts a private key with scrypt")
	}
	private, public, err := sign.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	files := []string{
		"a.pub", string(public), "saved.pub", "\ufeff" + strings.ReplaceAll(string(public), "\n", "\r\n"),
		"a.key", string(private), "both.pem", string(public) + string(private), "two.pub", string(public) + string(public),
	}
	for text, want := range map[string]profile.Upgrades{
		"size: 8G": {HealthTimeout: 15 * time.Minute},
		"version: 20260102, healthTimeout: 1h30m, updateKeys: [saved.pub, a.pub]": {Version: 20260102, Keys: [][]byte{public}, HealthTimeout: 90 * time.Minute},
	} {
		if got := mustLoad(t, minimal+"os: {"+text+"}", files...).OS.Upgrades; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v", text, got)
		}
	}
	secret := strings.Split(string(private), "\n")[1]
	for text, want := range map[string]string{
		"version: -1": "whole number", "version: 1.2": "whole number",
		"healthTimeout: 15": "with its unit", "healthTimeout: 9s": "from 10s", "healthTimeout: 25h": "to 24h",
		"updateKeys: a.key": "private key", "updateKeys: p.yaml": "PEM", "updateKeys: .": "regular file", "updateKeys: b.pub": "there is no",
		"updateKeys: both.pem": "one", "updateKeys: two.pub": "one",
		`updateKeys: "` + strings.ReplaceAll(string(private), "\n", `\n`) + `"`: "PEM text",
	} {
		_, _, err := load(t, minimal+"os: {"+text+"}", files...)
		if err == nil || !regexp.MustCompile(`^p\.yaml:4:\d+: os\.[^\n]*`+want+`[^\n]*$`).MatchString(err.Error()) || strings.Contains(err.Error(), secret) {
			t.Errorf("%.40s: %v", text, err)
		}
	}
}
