package profile_test

import (
	"strings"
	"testing"
)

func TestSettingsThatRKE2WouldTakeOtherwiseAreRefusedUnlessWaived(t *testing.T) {
	for setting, name := range map[string]string{
		"tls-sans: [a.example.com]":        "setting/tls-sans",
		"Secrets_Encryption: true":         "setting/Secrets_Encryption",
		"kubelet-args+: [max-pods=50]":     "setting/kubelet-args",
		"disable: [storage]":               "disable/storage",
		"disable+: 'rke2-coredns,storage'": "disable/storage",
		"disable: [rke2-coredns]":          "",
		"cluster-init: true":               "",
		"a-flag-of-a-later-release: true":  "",
	} {
		text := "apiVersion: bundler/v1\nname: edge\nrke2: {version: 1.34.3, config: {" + setting + "}}\naddons: [{name: storage, builtin: local-path}]\n"
		_, _, err := load(t, text)
		if (err != nil) != (name != "") || err != nil && !strings.Contains(err.Error(), "waive: "+name) {
			t.Errorf("%s: %v", setting, err)
		}
		mustLoad(t, text+"waive: ["+name+"]")
	}
}
