package fetch

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/textfile"
)

const maxNetrc = 1 << 20

func loadNetrc() (map[string]Credentials, error) {
	file, named := os.Getenv("NETRC"), true
	if home, err := os.UserHomeDir(); file == "" && err == nil {
		file, named = filepath.Join(home, ".netrc"), false
	}
	data, err := textfile.ReadFile(file, maxNetrc)
	if err != nil && named && file != "" {
		return nil, failure.Input.Errorf("cannot read the file that NETRC names: %w", err)
	}
	return parseNetrc(string(data)), nil
}

var (
	netrcWord   = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"|\S+`)
	netrcEscape = regexp.MustCompile(`\\(.)`)
)

// parseNetrc returns each machine's first entry. It leaves out the default entry, which would hand a password to
// whatever host a redirect names.
func parseNetrc(text string) map[string]Credentials {
	logins := map[string]Credentials{}
	var machine, keyword string
	inMacro := false
	for line := range strings.Lines(text) {
		if inMacro {
			inMacro = strings.TrimSpace(line) != ""
			continue
		}
		for _, match := range netrcWord.FindAllStringSubmatch(line, -1) {
			word := match[0]
			if keyword == "" && word[0] == '#' {
				break
			}
			if len(word) == len(match[1])+2 && word[0] == '"' {
				word = netrcEscape.ReplaceAllString(match[1], "$1")
			}
			login := logins[machine]
			switch keyword {
			case "":
				keyword = word
				if word == "default" {
					machine, keyword = "", ""
				}
				continue
			case "machine":
				machine = strings.ToLower(word)
				if _, seen := logins[machine]; seen {
					machine = ""
				}
			case "login":
				logins[machine] = Credentials{word, login.Password}
			case "password":
				logins[machine] = Credentials{login.Username, word}
			case "macdef":
				inMacro = true
			}
			keyword = ""
		}
	}
	delete(logins, "")
	return logins
}
