package cli

import (
	"debug/elf"
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bundler/bundler/internal/rke2"
	"github.com/bundler/bundler/internal/standin/fakeos"
)

// standin base ARCH FILE [WITHOUT...] | program ARCH FILE
func standin(ts *testscript.TestScript, _ bool, args []string) {
	arch := rke2.Arch(args[1])
	content := map[string][]byte{"base": fakeos.Tar(arch, args[3:]...), "program": fakeos.ELF(arch, elf.ET_EXEC)}[args[0]]
	ts.Check(os.WriteFile(ts.MkAbs(args[2]), content, 0o755))
}
