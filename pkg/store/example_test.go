package store_test

import (
	"fmt"
	"os"
	"strings"

	"github.com/bundler/bundler/pkg/store"
)

func Example() {
	dir, err := os.MkdirTemp("", "cache")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	s, err := store.Open(dir)
	if err != nil {
		panic(err)
	}
	defer s.Close()

	blob, err := s.Put(strings.NewReader("abc"))
	if err != nil {
		panic(err)
	}
	data, err := s.Read(blob.Digest, 1<<20)
	fmt.Println(blob.Digest.Short(), string(data), err)
	// Output: ba7816bf8f01 abc <nil>
}
