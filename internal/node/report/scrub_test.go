package report

import (
	"encoding/base64"
	"strings"
	"testing"
)

// leaks hold the secret hunter2, which the node does not know, so that only a pattern can find it.
var leaks = []string{
	"-----BEGIN EC PRIVATE KEY-----\nhunter2=\n-----END EC PRIVATE KEY-----",
	"dial postgres://app:hunter2@db:5432/k8s",
	`msg="{\"client_secret\":\"two hunter2\"}"`,
	"+ helm_update install --set-string db.login=hunter2 --version 1",
	"kind: Secret\ndata:\n  a: b\n  c: hunter2\ntype: Opaque",
}

func TestAKnownSecretIsFoundInEachForm(t *testing.T) {
	t.Parallel()
	const password = `correct "horse" battery?`
	var s secrets
	s.add("K10" + strings.Repeat("ab", 32) + "::server:" + password + "\n")
	forms := []string{password, "password=" + password, `correct \"horse\" battery?`, "correct+%22horse%22+battery%3F"}
	for _, user := range []string{"", "a:", "ab:", "node:"} {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(user+password+"\n")), base64.URLEncoding.EncodeToString([]byte(user+password)))
	}
	for _, form := range forms {
		if got := s.scrub(form); len(strings.ReplaceAll(got, removed, "")) > 12 {
			t.Errorf("%s becomes %s", form, got)
		}
	}
}

func TestAChartsNotesAreLeftOut(t *testing.T) {
	t.Parallel()
	for log, want := range map[string]string{
		"STATUS: deployed\nNOTES:\nLog in as\nadmin / hunter2\n+ exit\n": "STATUS: deployed\nNOTES: [removed]\n+ exit\n",
		"NOTES:\nadmin / hunter2": "NOTES: [removed]\n",
	} {
		if got := withoutNotes(log); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
