package shape

import (
	"fmt"
	"reflect"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bundler/bundler/internal/format/kube"
)

// anyResource has what every kind has in common.
type anyResource struct {
	Metadata meta.ObjectMeta `json:"metadata"`
}

// Quote returns the object with each number or boolean that stands in a built-in field of text replaced by the text
// that was written, so that 1.10 is delivered as "1.10". It changes only objects in which Check finds a problem.
func Quote(object kube.Object) kube.Object {
	goType, ok := GoType(object)
	if !ok {
		goType = reflect.TypeFor[anyResource]()
	}
	written := spellings{}
	for _, loss := range object.Losses {
		if loss.Kind == kube.ChangedValue {
			written[loss.Path.String()] = loss.Written
		}
	}
	object.Fields, _ = written.quote(nil, object.Fields, goType).(kube.Fields)
	return object
}

// spellings has the text of the values that do not print as they were written, by path.
type spellings map[string]string

func (s spellings) quote(at *kube.Path, value any, goType reflect.Type) any {
	goType = pointee(goType)
	switch want := jsonType(goType); {
	case goType.Kind() == reflect.String && isScalar(value):
		if text, ok := s[at.String()]; ok {
			return text
		}
		return fmt.Sprint(value)
	case want == aList && typeOf(value) == aList:
		items := make([]any, len(value.([]any)))
		for i, item := range value.([]any) {
			items[i] = s.quote(at.Index(i), item, goType.Elem())
		}
		return items
	case want == aMap && typeOf(value) == aMap:
		fields := kube.Fields{}
		for key, inner := range value.(kube.Fields) {
			fields[key] = inner
			if goType.Kind() == reflect.Map {
				fields[key] = s.quote(at.Key(key), inner, goType.Elem())
			} else if member, ok := membersOf(goType)[key]; ok {
				fields[key] = s.quote(at.Key(key), inner, member)
			}
		}
		return fields
	}
	return value
}
