package faults

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"
)

var digits = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader("0123456789"))
})

type answer struct {
	code   int
	length int64
	body   string
	broken bool
}

func get(t *testing.T, client *http.Client, address string) answer {
	t.Helper()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	req.Header.Set("Range", "bytes=2-")
	resp, err := client.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.ContentLength, string(body), err != nil}
}

func TestEachFaultStrikesWhereAndWhenAsked(t *testing.T) {
	t.Parallel()
	healthy := answer{206, 8, "23456789", false}
	for kind, want := range map[Kind]answer{
		Status:          {503, 0, "", false},
		Cut:             {206, 8, "2345", true},
		Truncate:        {200, 4, "0123", false},
		TruncateUnsized: {200, -1, "0123", false},
		Replace:         {200, 5, "other", false},
		FlipBit:         {206, 8, "23457789", false},
		IgnoreRange:     {200, 10, "0123456789", false},
	} {
		in := New(digits)
		server := httptest.NewServer(in)
		defer server.Close()
		in.Add(Fault{Kind: kind, Path: "a+b", Skip: 1, Times: 1, After: 4, Code: 503, Body: []byte("other")})
		var got []answer
		for _, path := range []string{"/a%2Bb", "/else", "/a%2Bb", "/a%2Bb"} {
			got = append(got, get(t, server.Client(), server.URL+path))
		}
		if !slices.Equal(got, []answer{healthy, healthy, want, healthy}) {
			t.Errorf("kind %d: got %v, want %v third", kind, got, want)
		}
		if in.Requests("a+b") != 3 || in.Bytes("") != int64(24+len(want.body)) {
			t.Errorf("kind %d: counted %d requests and %d bytes", kind, in.Requests("a+b"), in.Bytes(""))
		}
	}
}

func TestProxyReachesOnlyRoutedNames(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(digits)
	defer server.Close()
	proxy := &Proxy{Routes: map[string]string{"routed.test:80": server.Listener.Addr().String()}}
	front := httptest.NewServer(proxy)
	defer front.Close()
	address, _ := url.Parse(front.URL)
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(address)}}

	if got := get(t, client, "http://routed.test/"); got.body != "23456789" {
		t.Errorf("routed name: %v", got)
	}
	if got := get(t, client, "http://other.test/"); got.code != http.StatusForbidden {
		t.Errorf("other name: %v", got)
	}
	if got := proxy.Targets(); !slices.Equal(got, []string{"routed.test", "other.test"}) {
		t.Errorf("targets: %v", got)
	}
}
