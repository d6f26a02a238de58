package shape

import (
	"fmt"
	"regexp"

	"github.com/bundler/bundler/internal/format/kube"
)

func (in *inspection) repeatedKeys() {
	for _, loss := range in.object.Losses {
		if key := loss.Path.Last(); loss.IsRepeat() && loss.Path.Parent() == nil && (key == "kind" || key == "metadata") {
			in.report(loss.Path, "is repeated%s, so what stands before it is lost; if that is another object, put a line of --- between them", in.onLine(loss))
			return
		}
	}
	for _, loss := range in.object.Losses {
		if loss.IsRepeat() && (in.object.Direct || !isOverride(loss)) {
			in.report(loss.Path, "is repeated%s, so its first value is lost; keep one, or add the --- or - that is missing", in.onLine(loss))
		}
	}
}

// isOverride reports whether a chart may have repeated the key on purpose. Charts write a default, and then the user's
// values into the same map. A second name in an item of a list is rather a second item without its dash.
func isOverride(loss kube.Loss) bool {
	return loss.Kind == kube.RepeatedScalar && (loss.Path.Last() != "name" || loss.Path.Parent().Last() != "")
}

func (in *inspection) onLine(loss kube.Loss) string {
	if !in.object.Direct {
		return ""
	}
	return fmt.Sprintf(" on line %d", loss.Line)
}

func (in *inspection) changedKeys() {
	for _, loss := range in.object.Losses {
		switch {
		case loss.Kind != kube.ChangedKey:
		case in.object.Kind() == "Secret":
			// A comma in an unquoted value makes a key of what follows it.
			in.report(loss.Path.Parent(), "has a key%s that YAML reads as a number or a boolean; put it in quotes", in.onLine(loss))
		default:
			in.report(loss.Path.Parent(), "has the key %.40s%s, which YAML reads as %.40s; put it in quotes", loss.Written, in.onLine(loss), loss.Path.Last())
		}
	}
}

var (
	versionKey = regexp.MustCompile(`(?i:(^|[._-])(version|tag|revision))$|(Version|Tag|Revision)$`)
	numeral    = regexp.MustCompile(`^\d`)
)

// changedVersions finds a version such as 1.10 in a field that takes both text and numbers. No server refuses it,
// and it arrives as 1.1. Other numbers are left alone, since 0.50 and 0.5 are the same ratio.
func (in *inspection) changedVersions() {
	for _, loss := range in.object.Losses {
		if loss.Kind == kube.ChangedValue && versionKey.MatchString(loss.Path.Last()) && numeral.MatchString(loss.Written) && !in.numeric[loss.Path.String()] {
			in.report(loss.Path, "is read as a number%s, which changes its digits, as 1.10 becomes 1.1; put it in quotes", in.onLine(loss))
		}
	}
}
