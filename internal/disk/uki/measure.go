package uki

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// PCR is a value of PCR 11 in a TPM's SHA-256 bank. The EFI stub measures the image's sections into that register.
type PCR [sha256.Size]byte

// Extend returns the value after data has been measured.
func (p PCR) Extend(data []byte) PCR {
	sum := sha256.Sum256(data)
	return sha256.Sum256(append(p[:], sum[:]...))
}

// policySection holds the signed TPM policy. The stub does not measure it, and hands it to the initrd.
const policySection = ".pcrsig"

const (
	// firstMeasuring is the first systemd whose stub uses PCR 11, and allMeasuring is the first to measure laterSections.
	firstMeasuring, allMeasuring = 252, 254
)

// The sections that a stub measures, in its order. It passes over those that the image lacks.
var (
	earlierSections = []string{".linux", ".osrel", ".cmdline", ".initrd", ".ucode", ".splash", ".dtb"}
	laterSections   = []string{".uname", ".sbat"}
)

var stubVersion = regexp.MustCompile(`LoaderInfo: systemd-stub v?(\d{3,4})`)

// Predict returns the values that PCR 11 may have when the image's kernel starts. The first is for the stub as systemd
// released it. Any others are for an old stub into which a distribution has copied later measurements.
func Predict(image []byte) ([]PCR, error) {
	sections, err := readSections(image)
	if err != nil {
		return nil, err
	}
	match := stubVersion.FindSubmatch(sections[".sdmagic"])
	if match == nil {
		return nil, errors.New("it does not say which version of systemd-stub it has")
	}
	version, _ := strconv.Atoi(string(match[1])) // the pattern matches only a short number
	if version < firstMeasuring {
		return nil, fmt.Errorf("it has the stub of systemd %d, and a TPM policy needs %d or later", version, firstMeasuring)
	}
	measure := func(value PCR, names ...string) PCR {
		for _, name := range names {
			if len(sections[name]) > 0 {
				value = value.Extend([]byte(name + "\x00")).Extend(sections[name])
			}
		}
		return value
	}
	values := []PCR{measure(PCR{}, earlierSections...)}
	for _, name := range laterSections {
		values = append(values, measure(values[len(values)-1], name))
	}
	if version >= allMeasuring {
		return values[len(values)-1:], nil
	}
	return slices.Compact(values), nil
}

// Policy returns an image's signed TPM policy, or nil if it has none.
func Policy(image []byte) ([]byte, error) {
	sections, err := readSections(image)
	return sections[policySection], err
}

// readSections returns each section as it is in memory, which is what the stub measures.
func readSections(image []byte) (map[string][]byte, error) {
	l, err := readLayout(image, nil)
	if err != nil {
		return nil, err
	}
	sections := map[string][]byte{}
	for header := range slices.Chunk(image[l.table:][:l.count*secSize], secSize) {
		size := field(header, secVirtualSize)
		stored := min(size, field(header, secRawSize))
		if stored == 0 {
			continue
		}
		if size > int64(len(image)) {
			return nil, errors.New("its headers are damaged")
		}
		data := image[field(header, secRawOffset):][:stored]
		if stored < size {
			data = slices.Concat(data, make([]byte, size-stored))
		}
		sections[string(bytes.TrimRight(header[:8], "\x00"))] = data
	}
	return sections, nil
}
