package lock_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/format/kube"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// The three kinds of file quote by different rules. Each is part of a bundle's digest, so none of this may change.
func TestAwkwardStringsKeepTheirQuoting(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ text, lock, config, manifest string }{
		{"", `""`, `""`, `""`},
		{"edge", `"edge"`, `edge`, `edge`},
		{"server", `server`, `server`, `server`},
		{"Edge", `"Edge"`, `"Edge"`, `Edge`},
		{"true", `"true"`, `true`, `"true"`},
		{"No", `"No"`, `"No"`, `"No"`},
		{"null", `"null"`, `"null"`, `"null"`},
		{"10", `"10"`, `10`, `"10"`},
		{"010", `"010"`, `"010"`, `"010"`},
		{"1.30", `"1.30"`, `"1.30"`, `"1.30"`},
		{"1.7.1", `1.7.1`, `"1.7.1"`, `"1.7.1"`},
		{"v1.7.1", `"v1.7.1"`, `v1.7.1`, `v1.7.1`},
		{"10.42.0.0/16", `10.42.0.0/16`, `10.42.0.0/16`, `"10.42.0.0/16"`},
		{"https://a:9345", `https://a:9345`, `https://a:9345`, `https://a:9345`},
		{"https://a/b%2B?c", `https://a/b%2B?c`, `"https://a/b%2B?c"`, `"https://a/b%2B?c"`},
		{"/etc/a", `"/etc/a"`, `/etc/a`, `/etc/a`},
		{"a-", `"a-"`, `a-`, `"a-"`},
		{"<<", `"<<"`, `"<<"`, `"<<"`},
		{".inf", `".inf"`, `".inf"`, `".inf"`},
		{"? a", `"? a"`, `"? a"`, `"? a"`},
		{"é\t\u2028", `"é\t\u2028"`, `"é\t\u2028"`, `"é\t\u2028"`},
		{"a\nb", `"a\nb"`, `"a\nb"`, "|-\n  a\n  b"},
		{"\xe9", `"é"`, `"\xe9"`, "\"\ufffd\""},
	} {
		locked, _ := (&lock.Lock{AbsentImages: []string{c.text}}).Encode()
		if !strings.HasSuffix(string(locked), "absentImages:\n  - "+c.lock+"\n") {
			t.Errorf("%q in a lock:\n%s", c.text, locked)
		}
		if got := string(rke2.Config{"a": rke2.Scalar(c.text)}.YAML()); got != "a: "+c.config+"\n" {
			t.Errorf("%q in config.yaml: %s", c.text, got)
		}
		if got, _ := kube.Encode([]kube.Object{{Fields: kube.Fields{"a": c.text}}}); string(got) != "a: "+c.manifest+"\n" {
			t.Errorf("%q in a manifest: %s", c.text, got)
		}
	}
}
