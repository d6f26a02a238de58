package fetch_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/bundler/bundler/pkg/fetch"
	"github.com/bundler/bundler/pkg/store"
)

func Example() {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "abc") }))
	defer mirror.Close()
	dir, err := os.MkdirTemp("", "cache")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	cache, err := store.Open(dir)
	if err != nil {
		panic(err)
	}
	defer cache.Close()

	f, err := fetch.New(cache, fetch.Options{Mirrors: []fetch.Mirror{{From: "*", To: mirror.URL}}})
	if err != nil {
		panic(err)
	}
	sums, err := fetch.ParseChecksums([]byte("ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad  abc.txt\n"))
	if err != nil {
		panic(err)
	}
	blob, err := f.Get(context.Background(), fetch.Item{URL: "https://example.com/abc.txt", Digest: sums["abc.txt"]})
	fmt.Println(blob.Size, err)
	// Output: 3 <nil>
}
