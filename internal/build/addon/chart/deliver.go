package chart

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/bundler/bundler/internal/base/failure"
)

const (
	maxSecret = 1 << 20
	// maxInline is what fits a ConfigMap as base64.
	maxInline = maxSecret / 4 * 3
	// releaseOverhead allows for the notes, timestamps and hook records that only a real install adds.
	releaseOverhead = 8 << 10
	// MaxHelm3File is the largest file that Helm 3 unpacks.
	MaxHelm3File = 5 << 20
)

var crdFile = regexp.MustCompile(`^[^/]+/(?:charts/[^/]+/)*crds/`)

// ErrTooLarge is wrapped by the error for a chart that RKE2 or Helm could not store.
var ErrTooLarge = errors.New("too large")

// CheckSize fails if a HelmChart could not hold the chart, or Helm could not record this install of it.
func (c *Chart) CheckSize(r Release, out Rendered) error {
	if _, err := c.Inline(); err != nil {
		return err
	}
	return c.CheckRelease(r, out)
}

// Inline returns the archive for a HelmChart's chartContent: the published bytes if usable, or else a repacked copy.
func (c *Chart) Inline() ([]byte, error) {
	c.inline.Do(func() { c.inline.archive, c.inline.err = c.pack() })
	return c.inline.archive, c.inline.err
}

func (c *Chart) pack() ([]byte, error) {
	dropped := c.outsideSchemas()
	if c.archive != nil && len(c.archive) <= maxInline && dropped == nil {
		return c.archive, nil
	}
	content := maps.Clone(c.files)
	for _, name := range dropped {
		delete(content, name)
	}
	plain, err := content.tar(c.name + "/")
	if err != nil {
		return nil, err
	}
	packed, err := compress(plain)
	if err != nil {
		return nil, err
	}
	if len(packed) > maxInline {
		return nil, failure.Input.Errorf("%s is %w: it packs to %d bytes, and a HelmChart holds %d at most; %s", c, ErrTooLarge, len(packed), maxInline, shrinkRemedy)
	}
	return packed, nil
}

const (
	trimRemedy   = "give a copy of its directory without the files that it does not need"
	shrinkRemedy = trimRemedy + ", and with any CRDs moved from templates/ to crds/, which bundler delivers separately"
)

// CheckRelease fails if this install would not fit in the Secret in which Helm stores a release.
func (c *Chart) CheckRelease(r Release, out Rendered) error {
	loaded, values, err := c.configure(r)
	if err != nil {
		return failure.Input.Errorf("%s: %w", c, err)
	}
	var manifest strings.Builder
	for _, file := range out.Files {
		if !crdFile.MatchString(file.Path) {
			manifest.WriteString("---\n# Source: " + file.Path + "\n" + file.Content + "\n")
		}
	}
	record, err := json.Marshal(struct {
		Chart    *helm.Chart    `json:"chart"`
		Config   map[string]any `json:"config"`
		Manifest string         `json:"manifest"`
	}{loaded, values, manifest.String()})
	if err != nil || fitsEasily(record) {
		return err
	}
	packed, err := compress(record)
	if err != nil {
		return err
	}
	if size := base64.StdEncoding.EncodedLen(len(packed)) + releaseOverhead; size > maxSecret {
		return failure.Input.Errorf("%s is %w: Helm would record its files, values and %d bytes of manifests in about %d bytes, and a Secret holds %d at most; turn off parts of it, or %s",
			c, ErrTooLarge, manifest.Len(), size, maxSecret, shrinkRemedy)
	}
	return nil
}

// fitsEasily spares most releases the slow compression that Helm uses.
func fitsEasily(record []byte) bool {
	const room = maxInline * 9 / 10
	if len(record) <= room {
		return true
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // fails only for an unknown level
	_, err := w.Write(record)
	return errors.Join(err, w.Close()) == nil && packed.Len() <= room
}

func (c *Chart) warn(warnf func(string, ...any)) {
	for _, name := range c.outsideSchemas() {
		warnf("%s: %s refers to a schema that the site cannot fetch; the rest of it is checked now, and it is left out of the delivered chart", c, name)
	}
}

// TooLargeForHelm3 names the files that are larger than MaxHelm3File.
func (c *Chart) TooLargeForHelm3() []string {
	return slices.DeleteFunc(c.files.names(), func(name string) bool { return len(c.files[name]) <= MaxHelm3File })
}
