// Package upstream stands in for the internet on loopback. Its addresses, asset
// names and formats are the real ones; its programs and images are not. The
// same calls always publish the same bytes.
//
// It spells addresses itself, not through package rke2, so that a mistake there fails a test.
package upstream

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
)

const (
	assetHost = "/release-assets.githubusercontent.com"
	channels  = "/update.rke2.io/v1-release/channels/"
)

// Site keeps https://host/path in Dir/host/path, so Dir is also a file:// mirror,
// and serves it as /host/path.
type Site struct {
	Dir string
}

// Path returns the file that holds address.
func (s Site) Path(address string) string {
	_, rest, _ := strings.Cut(address, "://")
	if plain, err := url.PathUnescape(rest); err == nil {
		rest = plain
	}
	return filepath.Join(s.Dir, path.Clean("/"+rest))
}

// File publishes data at address, in place of what was there.
func (s Site) File(address string, data []byte) error {
	_, err := s.publish(address, literal(data))
	return err
}

// Channel points an RKE2 channel, such as stable, at a tag.
func (s Site) Channel(name, tag string) error {
	return s.File("https:/"+channels+name, []byte("https://github.com/rancher/rke2/releases/tag/"+tag+"\n"))
}

// content writes a file's bytes, and the same ones each time.
type content func(io.Writer) error

func literal(data []byte) content {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// publish streams a file into place and returns its SHA-256 in hex.
func (s Site) publish(address string, write content) (string, error) {
	name := s.Path(address)
	if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return "", err
	}
	file, err := os.Create(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	if err := write(io.MultiWriter(file, hash)); err != nil {
		return "", fmt.Errorf("publishing %s: %w", address, err)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), file.Close()
}

func (s Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	redirectAssets(http.HandlerFunc(s.serve)).ServeHTTP(w, r)
}

// redirectAssets sends a request for a release asset on to a signed address, as
// GitHub does. The address is relative, so that no client leaves loopback.
func redirectAssets(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/github.com/") || !strings.Contains(r.URL.Path, "/releases/download/") {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Location", assetHost+r.URL.EscapedPath()+"?sig=stand-in")
		w.WriteHeader(http.StatusFound)
	})
}

func (s Site) serve(w http.ResponseWriter, r *http.Request) {
	name := path.Clean(strings.TrimPrefix(r.URL.Path, assetHost))
	file, err := os.OpenInRoot(s.Dir, "."+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil || info.IsDir():
		http.NotFound(w, r)
	case strings.HasPrefix(name, channels), strings.HasSuffix(name, "/releases/latest"):
		location, err := io.ReadAll(file)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Location", strings.TrimSpace(string(location)))
		w.WriteHeader(http.StatusFound)
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("ETag", fmt.Sprintf(`"%x-%x"`, info.ModTime().UnixNano(), info.Size()))
		http.ServeContent(w, r, "", info.ModTime(), file)
	}
}
