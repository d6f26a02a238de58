package uki

import (
	"bytes"
	"debug/pe"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/spec/bootspec"
	"github.com/bundler/bundler/internal/spec/rke2"
	"github.com/bundler/bundler/pkg/store"
)

var testRoot = bootspec.Root{Blocks: 9, Hash: store.Digest("sha256:" + strings.Repeat("ab", 32))}

// signedStub has one section of code at address, and a signature after it.
func signedStub(headers, address, sectionAlign int64) []byte {
	const coff = 0x84
	const opt = coff + coffSize
	const table = opt + 240
	b := make([]byte, headers)
	copy(b, "MZ")
	b[0x3c] = 0x80
	copy(b[0x80:], "PE\x00\x00\x64\x86\x01")
	b[coff+coffOptionalSize] = 240
	le.PutUint16(b[opt:], pe32Plus)
	copy(b[table:], ".text")
	for at, value := range map[int]int64{
		opt + optFileAlign: 512, opt + optSectionAlign: sectionAlign, opt + optHeadersSize: headers, opt + optDirectories: 16,
		opt + optImageSize: roundUp(address+5000, sectionAlign), opt + optSignature: headers + 512, opt + optSignature + 4: 13,
		table + secVirtualSize: 5000, table + secAddress: address, table + secRawSize: 512, table + secRawOffset: headers,
	} {
		setField(b, at, value)
	}
	return slices.Concat(b, bytes.Repeat([]byte("code"), 128), []byte("old signature"))
}

func parts(stub []byte) Parts {
	return Parts{Stub: stub, Kernel: bytes.Repeat([]byte("k"), 70001), Initrd: []byte("initrd"), Version: "6.1.0", Root: testRoot}
}

func TestSectionsAreAppendedToEveryKindOfStub(t *testing.T) {
	t.Parallel()
	for name, stub := range map[string][]byte{
		"aligned to 512":    signedStub(1024, 0x4000, 512),
		"aligned to 64 KiB": signedStub(1024, 0x10000, 0x10000),
		"a full header":     signedStub(512, 0x1000, 4096),
	} {
		t.Run(name, func(t *testing.T) {
			p := parts(stub)
			image, err := Build(p)
			if err != nil {
				t.Fatal(err)
			}
			file, err := pe.NewFile(bytes.NewReader(image))
			if err != nil {
				t.Fatal(err)
			}
			header := file.OptionalHeader.(*pe.OptionalHeader64)
			var names []string
			address, offset := header.SizeOfHeaders, header.SizeOfHeaders
			for _, s := range file.Sections {
				if s.VirtualAddress < address || s.VirtualAddress%header.SectionAlignment != 0 || s.Offset != offset {
					t.Errorf("misplaced: %+v", s.SectionHeader)
				}
				names, address, offset = append(names, s.Name), s.VirtualAddress+s.VirtualSize, s.Offset+s.Size
			}
			if got := strings.Join(names, " "); got != ".text .osrel .cmdline .uname .initrd .linux" {
				t.Fatal(got)
			}
			if header.SizeOfImage < address || header.SizeOfImage%header.SectionAlignment != 0 || int(offset) != len(image) {
				t.Errorf("%d bytes in memory and %d in the file, for sections that end at %d and %d", header.SizeOfImage, len(image), address, offset)
			}
			for name, want := range map[string][]byte{".text": bytes.Repeat([]byte("code"), 128), ".linux": p.Kernel, ".initrd": p.Initrd} {
				s := file.Section(name)
				if got, err := s.Data(); err != nil || !bytes.Equal(got[:min(s.Size, s.VirtualSize)], want) {
					t.Errorf("%s has other content (%v)", name, err)
				}
			}
			if header.DataDirectory[4] != (pe.DataDirectory{}) || bytes.Contains(image, []byte("old signature")) {
				t.Error("the stub's signature is still there")
			}
		})
	}
}

func TestAnUnusableStubIsRefused(t *testing.T) {
	t.Parallel()
	good := signedStub(1024, 0x1000, 4096)
	built, _ := Build(parts(good))
	for want, stub := range map[string][]byte{
		"not a 64-bit EFI": []byte("#!/bin/sh"), "cut short": good[:1100], "no room": signedStub(512, 512, 512), ".osrel already": built,
	} {
		if _, err := Build(parts(stub)); !errors.Is(err, failure.Input) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func TestTheUsersArgumentsReplaceDefaultsAndStayText(t *testing.T) {
	t.Parallel()
	line, err := CommandLine(rke2.AMD64, []string{"console=ttyS1", "systemd.gpt-auto=1", "a=b bundler.blocks=3", `c="d e"`, `"f=g h"`, "i=$(j)"}, testRoot)
	want := `loglevel=4 panic=10 systemd.crash_reboot=1 systemd.firstboot=off console=ttyS1 systemd.gpt-auto=1 a="b bundler.blocks=3" c="d e" f="g h" i=$(j) bundler.`
	if root, _ := bootspec.ParseRoot(line); err != nil || !strings.HasPrefix(line, want) || root != testRoot {
		t.Errorf("%s (%v)", line, err)
	}
	if line, _ := CommandLine(rke2.ARM64, nil, testRoot); !strings.HasPrefix(line, "console=tty0 console=ttyAMA0,") {
		t.Error(line)
	}
	for _, bad := range []string{"", "a b", "a=b\nc", `a="b`, "--", "rdinit=/bin/sh", "bundler.hash=0", "a=é", "a=" + strings.Repeat("x", 2000)} {
		if _, err := CommandLine(rke2.AMD64, []string{bad}, testRoot); !errors.Is(err, failure.Input) {
			t.Errorf("%.20q: %v", bad, err)
		}
	}
}

func TestOnlyTheFileNameOrdersEntries(t *testing.T) {
	t.Parallel()
	got := string(osRelease([]byte("ID=debian\nIMAGE_ID=a\nVERSION_ID=12\nPRETTY_NAME='Debian \"12\"'\r\n")))
	if got != "ID=bundler\nVERSION_ID=1\nPRETTY_NAME=\"bundler on Debian 12\"\n" {
		t.Error(got)
	}
	names := append(slices.Sorted(maps.Keys(ESP(rke2.ARM64, nil, nil, 1))), EntryPath(10, 3))
	if got := strings.Join(names, " "); got != "/EFI/BOOT/BOOTAA64.EFI /EFI/Linux/bundler-1.efi /loader/loader.conf /EFI/Linux/bundler-10+3.efi" {
		t.Error(got)
	}
}

func FuzzStub(f *testing.F) {
	f.Add(signedStub(1024, 0x4000, 512))
	f.Add(signedStub(512, 0x1000, 4096))
	f.Fuzz(func(t *testing.T, stub []byte) {
		p := parts(stub)
		if image, err := Build(p); err == nil && !bytes.Contains(image, p.Kernel) {
			t.Error("the kernel is not in the image")
		}
	})
}
