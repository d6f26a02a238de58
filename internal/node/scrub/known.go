package scrub

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/bundler/bundler/internal/base/textfile"
)

// minSecret is the shortest value to remove. A shorter one would match so often that a text would be unreadable.
const minSecret = 4

// Known holds secret values, in each encoding in which a log may show them. The zero value holds none.
type Known struct {
	forms map[string]bool
	// lengths lists, by their first bytes, how long the forms are. A search then does not slow down with their number.
	lengths map[string][]int
}

// Add learns one value.
func (k *Known) Add(secret string) {
	secret = strings.TrimSpace(secret)
	// A boolean such as use-service-account-credentials=true is only named like a secret.
	if len(secret) < minSecret || secret == "true" || secret == "false" {
		return
	}
	quoted := strconv.Quote(secret)
	// Text can always be marshalled.
	inJSON, _ := json.Marshal(secret)
	k.addForms(secret, quoted[1:len(quoted)-1], string(inJSON[1:len(inJSON)-1]), strings.ReplaceAll(secret, "'", "''"), url.QueryEscape(secret), url.PathEscape(secret))
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		k.addForms(encoding.EncodeToString([]byte(secret)))
		// In a longer text such as "user:password", the base64 depends on the secret's offset modulo three.
		for skip := range 3 {
			if groups := (len(secret) - skip) / 3; groups >= 2 {
				k.addForms(encoding.EncodeToString([]byte(secret[skip : skip+3*groups])))
			}
		}
	}
}

func (k *Known) addForms(forms ...string) {
	if k.forms == nil {
		k.forms, k.lengths = map[string]bool{}, map[string][]int{}
	}
	for _, form := range forms {
		k.forms[form] = true
		if start := form[:minSecret]; !slices.Contains(k.lengths[start], len(form)) {
			k.lengths[start] = append(k.lengths[start], len(form))
		}
	}
}

// AddFile learns a secret file, and every part of it that a program may quote alone: each value if it is YAML or JSON,
// and otherwise each line.
func (k *Known) AddFile(content []byte) {
	text := string(textfile.Decode(content))
	k.Add(string(content))
	k.Add(text)
	if !k.addDocuments(text) {
		k.AddLines(text)
	}
}

// addDocuments reports whether the text is made of maps or lists.
func (k *Known) addDocuments(text string) (structured bool) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); err != nil {
			return structured && errors.Is(err, io.EOF)
		}
		k.addNode(&document)
		structured = structured || len(document.Content) > 0 && document.Content[0].Kind != yaml.ScalarNode
	}
}

// addNode does not follow an alias, since it visits the anchor too.
func (k *Known) addNode(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode {
		k.AddLines(node.Value)
	}
	for i, inner := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey {
			k.addNode(inner)
		}
	}
}

// urlPassword finds the password in a URL's user information.
var urlPassword = regexp.MustCompile(`://[^\s:/@]*:(\S+)@`)

// AddLines learns a text, each of its lines, and what a line assigns to a name or encodes.
func (k *Known) AddLines(text string) {
	k.Add(text)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		k.addAssignment(line)
		k.AddURLs(line)
		// The data of a Secret is in base64, and so is Docker's user:password.
		if decoded, err := base64.StdEncoding.DecodeString(line); err == nil && utf8.Valid(decoded) {
			k.addAssignment(string(decoded))
		}
	}
}

func (k *Known) addAssignment(line string) {
	k.Add(line)
	if at := strings.IndexAny(line, "=:"); at >= 0 && !strings.HasPrefix(line[at:], "://") {
		k.Add(strings.Trim(line[at+1:], `"' `))
	}
}

// AddURLs learns the passwords of the URLs in a line.
func (k *Known) AddURLs(line string) {
	for _, match := range urlPassword.FindAllStringSubmatch(line, -1) {
		k.Add(match[1])
		if decoded, err := url.PathUnescape(match[1]); err == nil {
			k.Add(decoded)
		}
	}
}

// Text removes from a text the known secrets, and whatever looks like one.
func (k *Known) Text(text string) string {
	var spans []Span
	for at := 0; at+minSecret <= len(text); at++ {
		for _, length := range k.lengths[text[at:at+minSecret]] {
			if at+length <= len(text) && k.forms[text[at:at+length]] {
				spans = append(spans, Span{at, at + length})
			}
		}
	}
	return Text(text, spans...)
}
