package scrub

import (
	"strings"
	"testing"
)

const keyLine = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQChunter2Zz0123"

// leaks hold the secret hunter2 in each form that a pattern must find.
var leaks = []string{
	"-----BEGIN EC PRIVATE KEY-----\n" + keyLine + "\nhunter2=\n-----END EC PRIVATE KEY-----",
	`msg="key -----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n"`,
	"12:00 rke2: " + keyLine + "\n12:00 rke2: hunter2=\n12:00 rke2: -----END RSA PRIVATE KEY-----",
	"joining with K10" + strings.Repeat("ab", 32) + "::server:hunter2",
	"joining with abc123.hunter2hunter2ab now",
	"got eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJ4In0.hunter2",
	"curl -H 'X: Bearer hunter2hunter2'",
	`headers: {"Authorization":["Basic hunter2"]}`,
	"dial postgres://app:hunter2@db:5432/k8s",
	"dial https://hunter2@git.example.com/x",
	"dial postgres://app:a/b@hunter2@[2001:db8::1]/k8s",
	"dial app:hunter2@tcp(db:3306)/k8s",
	"connect password=hunter2 user=a",
	"DB_PASSWORD='two hunter2'",
	`{"accessToken": "two \" hunter2"}`,
	`msg="{\"client_secret\":\"two hunter2\"}"`,
	`{"auths":{"r":{"auth":"hunter2"}}}`,
	"GET /v2?access_token=hunter2&x=1",
	"  adminPassword: two words hunter2",
	"  password: |\n    hunter2",
	"rke2 server --token hunter2 --debug",
	"AWS_SECRET_ACCESS_KEY=hunter2",
	"+ helm_update install --set-string db.login=hunter2 --version 1",
	"+ helm install --set 'a=it'\\''s\nhunter2' --set-json 'b=[\"hunter2\"]' app",
	`Args:[install --set a=two hunter2]`,
	`"args":["--set","a=hunter2"]`,
	`Error: cannot patch "db" with kind Secret: "" is invalid: patch: Invalid value: "{\"apiVersion\":\"v1\",\"data\":{\"a\":\"hunter2\"}}"`,
	`Error: UPGRADE FAILED: map[apiVersion:v1 stringData:map[a:hunter2] kind:Secret]`,
	`Error: Secret in version "v1" cannot be handled as a Secret: illegal base64, error found in #10 byte of ...|hunter2"},"kind|...`,
	`failed to create typed patch object (apps/db; /v1, Kind=Secret): .stringData.a: expected string, got &value.valueUnstructured{Value:hunter2}`,
	"kind: Secret\ndata:\n  a: b\n  c: hunter2\ntype: Opaque",
	"&Container{Name:a,Env:[]EnvVar{EnvVar{Name:LOGIN,Value:two hunter2,ValueFrom:nil,},}",
	`patch: "{\"env\":[{\"name\":\"LOGIN\",\"value\":\"hunter2\"}]}"`,
}

func TestPatternsFindSecretsThatNobodyHasNamed(t *testing.T) {
	t.Parallel()
	for _, leak := range leaks {
		got := Text("before\n" + leak + "\nafter\n")
		if strings.Contains(got, "hunter2") || !strings.HasPrefix(got, "before\n") || !strings.HasSuffix(got, "\nafter\n") {
			t.Errorf("%s\nbecomes\n%s", leak, got)
		}
	}
	if got := Text("-----BEGIN PRIVATE KEY-----\nhunter2"); got != Removed {
		t.Errorf("a key with no end becomes %s", got)
	}
}

func TestWhatHelpsAReaderStays(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("0f", 32)
	for _, text := range []string{
		"token-file: /etc/rancher/rke2/token",
		`Error: secret "db" not found`,
		"pulling registry.example.com:5000/web@" + digest,
		"GET https://registry.example.com:5000/v2/web@" + digest,
		"pulling docker://registry.example.com:5000/web:v1@" + digest,
		"Running kube-apiserver --authorization-mode=Node,RBAC --anonymous-auth=false --enable-bootstrap-token-auth=true",
		`Error: INSTALLATION FAILED: failed calling webhook "a.example.com": Post "https://a.apps.svc:443/": connection refused`,
		"iptables -j MARK --set-xmark 0x4000",
	} {
		if got := Text(text); got != text {
			t.Errorf("%s\nbecomes\n%s", text, got)
		}
	}
}
