// Package console describes a node in a few lines, which each of its consoles shows above the login prompt.
package console

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/bundler/bundler/internal/format/rootdir"
	"github.com/bundler/bundler/internal/node/host"
	"github.com/bundler/bundler/internal/spec/bootspec"
)

// These keep the banner and the prompt on a screen of 25 lines.
const maxLinks, maxAddresses, maxNotes, maxLine = 8, 3, 6, 400

// Banner is the output of console --json.
type Banner struct {
	Name string `json:"name"`
	State
	Links []Link `json:"links"`
	// Notes are the lines in bootspec.NotesDir.
	Notes []string `json:"notes,omitempty"`
}

// Read describes the node. What it cannot read is left out, or is named in the banner.
func Read(ctx context.Context, h *host.Host) Banner { return describe(h, readState(ctx, h)) }

// describe adds to state the parts that are cheap to read.
func describe(h *host.Host, state State) Banner {
	disk := h.Chroot()
	name := cmp.Or(h.Hostname(), disk.Text("/proc/sys/kernel/hostname"))
	return Banner{Name: name, State: state, Links: readLinks(disk, addressesOn(h)), Notes: readNotes(disk)}
}

func readNotes(disk *rootdir.Chroot) (notes []string) {
	files, _ := disk.List(bootspec.NotesDir)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), ".") || !file.Type().IsRegular() {
			continue
		}
		for line := range strings.Lines(disk.Text(bootspec.NotesDir + "/" + file.Name())) {
			if line = strings.TrimSpace(line); line != "" {
				notes = append(notes, line)
			}
		}
	}
	return notes
}

// Text returns the banner's lines. They hold no control characters, whatever the node's files do.
func (b Banner) Text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(label, value string) { fmt.Fprintf(table, "%s\t%s\n", printable(label), printable(value)) }
	row("node", strings.Join(append([]string{b.Name}, b.Node...), ", "))
	row("RKE2", b.RKE2)
	for _, line := range b.Root {
		row("root", line)
	}
	for _, link := range b.Links[:min(len(b.Links), maxLinks)] {
		row(link.Name, link.text())
	}
	if more := len(b.Links) - maxLinks; more > 0 {
		row("network", fmt.Sprintf("%d more in `bundler-node console --json`", more))
	} else if len(b.Links) == 0 {
		row("network", "no port was found; the base may lack the card's driver or firmware")
	}
	for _, note := range b.Notes[:min(len(b.Notes), maxNotes)] {
		row("note", note)
	}
	if more := len(b.Notes) - maxNotes; more > 0 {
		row("note", fmt.Sprintf("%d more in %s", more, bootspec.NotesDir))
	}
	_ = table.Flush() // a strings.Builder takes everything
	return text.String()
}

func printable(line string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return '?'
		}
		return r
	}, fmt.Sprintf("%.*s", maxLine, line))
}
