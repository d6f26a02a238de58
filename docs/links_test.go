// Package docs_test checks the manual.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fence      = regexp.MustCompile("(?ms)^```.*?^```")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	notInASlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func readPage(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// pagesUnder lists the Markdown files in dir and all its subdirectories.
func pagesUnder(t *testing.T, dir string) []string {
	t.Helper()
	var pages []string
	err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		if filepath.Ext(name) == ".md" {
			pages = append(pages, name)
		}
		return err
	})
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages under %s: %v", dir, err)
	}
	return pages
}

// prose returns a page without its code blocks, whose comments look like headings.
func prose(t *testing.T, page string) string {
	t.Helper()
	return fence.ReplaceAllString(readPage(t, page), "")
}

// anchors returns those that GitHub gives to a page's headings.
func anchors(t *testing.T, page string) (all []string) {
	t.Helper()
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		slug := notInASlug.ReplaceAllString(strings.ToLower(match[1]), "")
		all = append(all, strings.ReplaceAll(slug, " ", "-"))
	}
	return all
}

func TestEveryLinkLeadsToOnePlace(t *testing.T) {
	topPages, err := filepath.Glob("../*.md")
	if err != nil || len(topPages) == 0 {
		t.Fatalf("found no pages at the top of the repository: %v", err)
	}
	for _, page := range append(pagesUnder(t, "."), topPages...) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			if strings.Contains(match[1], "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(match[1], "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			} else if hasAnchor {
				found := slices.DeleteFunc(anchors(t, target), func(a string) bool { return a != anchor })
				if len(found) != 1 {
					t.Errorf("%s links to %s, which %d headings match", page, match[1], len(found))
				}
			}
		}
	}
}
