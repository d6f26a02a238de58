package rpm_test

import (
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/format/rpm"
)

func TestAnXMLBaseReplacesTheRepositorysURL(t *testing.T) {
	t.Parallel()
	const repo = "https://me:pw@repo.test/el/9"
	for base, want := range map[string]string{
		"":                         repo,
		"https://files.test/dl/":   "https://files.test/dl",
		" https://files.test/dl ":  "https://files.test/dl",
		"HTTP://files.test:81":     "http://files.test:81",
		"https://files.test/a b%2": "",
		"https://files.test/a%2Bb": "https://files.test/a%2Bb",
		"//files.test/dl":          "https://files.test/dl",
		"pool":                     repo + "/pool",
		"../pool/":                 "https://me:pw@repo.test/el/pool",
		"/pool":                    "https://me:pw@repo.test/pool",
	} {
		got, err := rpm.FileURL(repo, base, "p/a b.rpm")
		if want == "" && err == nil || want != "" && got != want+"/p/a%20b.rpm" {
			t.Errorf("%q: got %s, %v", base, got, err)
		}
	}
}

func TestAnXMLBaseThatCannotBeFollowedIsNamedWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	for base, want := range map[string]string{
		"file:///hidden": "file: URL", "ftp://u:hidden@a.test": "ftp: URL", "media://1#hidden": "media: URL",
		"https://u:hidden@a.test": "login", "https://a.test/?token=hidden": "query", "https:///hidden": "no host",
	} {
		_, err := rpm.FileURL("https://repo.test", base, "a.rpm")
		expect.Error(t, err, failure.Input, "xml:base", want)
		if strings.Contains(err.Error(), "hidden") {
			t.Error(err)
		}
	}
}
