package imagestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/pkg/store"
)

// Labels of an image in containerd.
const (
	// pinLabel protects the image from the kubelet's garbage collection.
	pinLabel = "io.cri-containerd.pinned"
	// rke2Label marks a pin as one that RKE2 clears each time it starts.
	rke2Label = "io.cattle.rke2.pinned"
	// keptLabel marks a pin that must survive a restart of RKE2, because no archive would restore it.
	keptLabel = "io.bundler.pinned"
	pinned    = "pinned"
)

// entry is what containerd has under one name.
type entry struct {
	digest store.Digest
	labels []string
}

func (e entry) has(label string) bool { return slices.Contains(e.labels, label+"="+pinned) }

// Store is a snapshot of the images in a running containerd, which its own methods keep up to date.
type Store struct {
	host    *host.Host
	entries map[string]entry
}

// Open lists the images of the node's containerd.
func Open(ctx context.Context, h *host.Host) (*Store, error) {
	s := &Store{host: h}
	err := s.list(ctx)
	return s, err
}

func (s *Store) list(ctx context.Context) error {
	printed, err := s.host.Ctr(ctx, nil, "images", "list")
	if err != nil {
		return fmt.Errorf("cannot list containerd's images: %w", err)
	}
	s.entries = map[string]entry{}
	for line := range strings.Lines(string(printed)) {
		// The columns are the name, the media type, the digest, the size, the platforms and the labels.
		if columns := strings.Fields(line); len(columns) >= 6 {
			s.entries[columns[0]] = entry{store.Digest(columns[2]), strings.Split(columns[len(columns)-1], ",")}
		}
	}
	return nil
}

// holds reports whether containerd has the image's name, with the right content.
func (s *Store) holds(image Image) bool {
	found, ok := s.entries[image.Name]
	return ok && !image.Differs(Image{Digest: found.digest})
}

// Problem says how containerd differs from the image, or "" if it does not.
func (s *Store) Problem(image Image) string {
	switch found, ok := s.entries[image.Name]; {
	case !ok:
		return "containerd lacks " + image.Name
	case !s.holds(image):
		return fmt.Sprintf("in containerd, %s is %s, not %s", image.Name, found.digest.Short(), image.Digest.Short())
	case !found.has(pinLabel):
		return image.Name + " is not pinned, so the kubelet may collect it"
	}
	return ""
}

// Supply imports and pins the archives' Images that are missing, different or unpinned in containerd, and returns their
// names. It imports no other name from the archives.
func (s *Store) Supply(ctx context.Context, archives []Archive) (changed []string, err error) {
	var errs []error
	imported := false
	for _, a := range archives {
		var wrong []string
		for _, image := range a.Images {
			if s.Problem(image) != "" {
				changed = append(changed, image.Name)
			}
			if !s.holds(image) {
				wrong = append(wrong, image.Name)
			}
		}
		if len(wrong) > 0 {
			errs, imported = append(errs, s.load(ctx, a, wrong)), true
		}
	}
	if imported {
		errs = append(errs, s.list(ctx))
	}
	for _, name := range changed {
		if found, ok := s.entries[name]; ok && !found.has(pinLabel) {
			errs = append(errs, s.label(ctx, name, pinLabel+"="+pinned, rke2Label+"="+pinned))
		}
	}
	return changed, errors.Join(errs...)
}

func (s *Store) load(ctx context.Context, a Archive, names []string) error {
	r, w := io.Pipe()
	go func() { w.CloseWithError(a.writeFiltered(w, names)) }()
	defer r.Close()
	// Without --platform, ctr would require the layers of every architecture in an index.
	if _, err := s.host.Ctr(ctx, r, "images", "import", "--no-unpack", "--platform", "linux/"+runtime.GOARCH, "-"); err != nil {
		return fmt.Errorf("cannot import %s: %w", a.Path, err)
	}
	return nil
}

// Keep pins images that no archive holds, so that they survive a restart of RKE2. An image that an earlier call kept,
// and that is not listed, gets an ordinary pin again, which RKE2 drops at its next start.
func (s *Store) Keep(ctx context.Context, images []Image) error {
	wanted := map[string]bool{}
	for _, image := range images {
		wanted[image.Name] = true
	}
	var first error
	for _, name := range slices.Sorted(maps.Keys(s.entries)) {
		// An empty value removes a label.
		switch found := s.entries[name]; {
		case wanted[name] && (!found.has(pinLabel) || !found.has(keptLabel) || found.has(rke2Label)):
			first = cmp.Or(first, s.label(ctx, name, pinLabel+"="+pinned, keptLabel+"="+pinned, rke2Label+"="))
		case !wanted[name] && found.has(keptLabel):
			first = cmp.Or(first, s.label(ctx, name, keptLabel+"=", rke2Label+"="+pinned))
		}
	}
	return first
}

func (s *Store) label(ctx context.Context, name string, labels ...string) error {
	printed, err := s.host.Ctr(ctx, nil, append([]string{"images", "label", name}, labels...)...)
	if err != nil {
		return fmt.Errorf("cannot pin %s: %w", name, err)
	}
	s.entries[name] = entry{s.entries[name].digest, strings.Split(strings.TrimSpace(string(printed)), ",")}
	return nil
}
