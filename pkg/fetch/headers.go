package fetch

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// validator returns what If-Range can use to tell that a file is unchanged: a strong ETag, or a date whose second had
// ended when the file was sent.
func validator(h http.Header) string {
	if etag := h.Get("ETag"); strings.HasPrefix(etag, `"`) {
		return etag
	}
	modified, err := http.ParseTime(h.Get("Last-Modified"))
	if sent, _ := http.ParseTime(h.Get("Date")); err != nil || sent.Sub(modified) < time.Second {
		return ""
	}
	return h.Get("Last-Modified")
}

// sameVersion reports whether a response is for the version of the file that validator identifies.
func sameVersion(h http.Header, validator string) bool {
	return validator == h.Get("ETag") || validator == h.Get("Last-Modified")
}

// contentRange reads "bytes 5-9/10". A total of "*" gives -1.
func contentRange(h http.Header) (start, total int64, ok bool) {
	var end int64
	total = -1
	n, _ := fmt.Sscanf(h.Get("Content-Range"), "bytes %d-%d/%d", &start, &end, &total)
	return start, total, n >= 2 && start >= 0 && start <= end && (n == 2 || end < total)
}
