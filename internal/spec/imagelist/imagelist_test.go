package imagelist_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/dev/expect"
	"github.com/bundler/bundler/internal/dev/realdata"
	"github.com/bundler/bundler/internal/spec/imagelist"
)

func TestAListReadsAlikeHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("a", 64)
	text := "# release 1\nacme/shell:v0.3\n\n  reg.test:5000/a/b:1  # why\nacme/agent:v1 core,acme-monitoring:103.1.0+up45.3\n" +
		"docker.io/acme/shell:v0.3\nbusybox\nreg.test/c:2@" + digest
	want := "[{docker.io/acme/shell:v0.3 2} {reg.test:5000/a/b:1 4} {docker.io/acme/agent:v1 5} {docker.io/library/busybox 7} {reg.test/c:2@" + digest + " 8}]"
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	joined := strings.Replace(text, "busybox", "\ufeffbusybox", 1)
	for name, saved := range map[string]string{"plain": text, "CRLF": windows, "BOM": "\ufeff" + text, "UTF-16": wide, "joined": joined} {
		if entries, err := imagelist.Parse("list.txt", []byte(saved)); err != nil || fmt.Sprint(entries) != want {
			t.Errorf("%s: got %v, %v", name, entries, err)
		}
	}
}

func TestABadLineIsRefusedWithItsPlace(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"<!DOCTYPE html>":                    "web page",
		"404: Not Found":                     "one reference a line",
		"not found":                          "no tag",
		"acme/app v1":                        "no tag",
		"- acme/app:1":                       "one reference a line",
		"acme/app:${VERSION}":                "a tag is",
		"acme/a:1 acme/b:2":                  "second image",
		"acme/a:1\racme/b:2":                 "second image",
		"acme/a:1 core,redis:7":              "second image",
		"acme/a:1 sha256:abc":                "digest",
		"\x1f\x8b\x08\x00":                   "not text",
		"https://files.test/a?token=hunter2": "URL",
		"TOKEN=hunter2":                      "setting",
	} {
		_, err := imagelist.Parse("list.txt", []byte("acme/good:1\n\n"+line+"\n"))
		expect.Error(t, err, failure.Input, "list.txt:3: ", want)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("leaked: %v", err)
		}
	}
}

func TestAListMustBeNeitherEmptyNorHuge(t *testing.T) {
	t.Parallel()
	_, err := imagelist.Parse("list.txt", []byte("\n"))
	expect.Error(t, err, failure.Input, "list.txt is empty")

	var many strings.Builder
	for i := range imagelist.MaxEntries + 1 {
		fmt.Fprintf(&many, "acme/app:%d\n", i)
	}
	_, err = imagelist.Parse("list.txt", []byte(many.String()))
	expect.Error(t, err, failure.Input, "more than 10000 images")

	_, err = imagelist.Parse("list.txt", []byte(strings.Repeat("Prose.\n", 500)))
	if lines := strings.Count(fmt.Sprint(err), "list.txt:"); lines != 10 {
		t.Errorf("the error has %d lines", lines)
	}
}

func TestRKE2sOwnListIsRead(t *testing.T) {
	t.Parallel()
	data := realdata.Read(t, "rke2/v1.34.3+rke2r1/rke2-images-core.linux-amd64.txt")
	if entries, err := imagelist.Parse("core", data); err != nil || len(entries) != len(strings.Fields(string(data))) {
		t.Errorf("got %v, %v", entries, err)
	}
}
