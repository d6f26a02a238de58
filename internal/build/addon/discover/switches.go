package discover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/format/kube"
)

var (
	noWords  = []string{"false", "no", "off", "0", "disabled"}
	yesWords = []string{"true", "yes", "on", "1"}
	// offValues gives, for each key that is a switch, the values that turn its part off.
	offValues = map[string][]string{
		"enabled": noWords, "enable": noWords, "deploy": noWords, "install": noWords, "create": noWords,
		"disabled": yesWords, "disable": yesWords,
		"state": {"disabled", "absent", "off"}, "managementstate": {"removed"},
	}
	// namedSwitches may be joined with the name of a neighbouring key, as in agentEnabled or ENABLE_AGENT.
	namedSwitches = []string{"enabled", "enable", "disabled", "disable"}
)

// switchedOff holds the folded names of the parts that a map turns off. The name "" stands for the map itself.
type switchedOff map[string]bool

func switchesIn(fields kube.Fields) switchedOff {
	off := switchedOff{}
	for key, value := range fields {
		setting := settingOf(value)
		if setting == "" {
			continue
		}
		key = fold(key)
		if slices.Contains(offValues[key], setting) {
			off[""] = true
		}
		for _, word := range namedSwitches {
			part, found := strings.CutSuffix(key, word)
			if !found {
				part, found = strings.CutPrefix(key, word)
			}
			if found && slices.Contains(offValues[word], setting) {
				off[part] = true
			}
		}
	}
	return off
}

// settingOf returns a value in lower case if it could be the position of a switch, or else "".
func settingOf(value any) string {
	switch value := value.(type) {
	case kube.Fields, []any, nil:
		return ""
	case string:
		if len(value) > len("disabled") {
			return ""
		}
	}
	return strings.ToLower(fmt.Sprint(value))
}

// covers reports whether the key belongs to a part that is off. The keys agent and agentImage are both of agent.
func (off switchedOff) covers(key string) bool {
	return len(off) > 0 && (off[""] || off[strings.TrimSuffix(fold(key), "image")])
}
