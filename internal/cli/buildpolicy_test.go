package cli

import (
	"os"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bundler/bundler/internal/dev/ocitest"
	"github.com/bundler/bundler/internal/disk/fat"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/disk/uki"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// nopolicy ISO checks that an installer's kernel image has no signed TPM policy.
func nopolicy(ts *testscript.TestScript, _ bool, args []string) {
	file := ocitest.Must(os.Open(ts.MkAbs(args[0])))
	defer file.Close()
	program := ocitest.Must(fat.Open(ocitest.Must(iso.ReadHead(file)).Boot.Reader(file), uki.LoaderPath(rke2.AMD64)))
	if policy := ocitest.Must(uki.Policy(ocitest.Must(program.Bytes(program.Size)))); policy != nil {
		ts.Fatalf("the installer has the policy %s", policy)
	}
}
