package artifact

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/base/failure"
	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/pkg/sign"
)

// Built lists the layouts that a build's output directory may hold. The directory stands for the first that it has.
var Built = []Kind{KindBundle, KindImage, KindUpdate}

var layoutNames = map[Kind]string{KindBundle: "oci", KindImage: "image", KindUpdate: "update", KindRollout: "rollout"}

// Dir returns where an output directory keeps its layout of this kind.
func (k Kind) Dir(output string) string { return filepath.Join(output, layoutNames[k]) }

// Noun names the kind in one word.
func (k Kind) Noun() string {
	if k == KindBundle {
		return "bundle"
	}
	return layoutNames[k]
}

// HoldsUpdate reports whether dir is the output directory of a build that made a disk.
func HoldsUpdate(dir string) bool { return !isLayout(dir) && isLayout(KindUpdate.Dir(dir)) }

func isLayout(dir string) bool { return userfile.IsFile(filepath.Join(dir, oci.MarkerFile)) }

// KindAt returns the kind of artifact in the OCI layout dir, or "" if none can be read there.
func KindAt(ctx context.Context, dir string) Kind {
	if _, err := oci.OpenLayout(dir); err != nil {
		return ""
	}
	held, _ := OpenLayout(ctx, dir, "")
	return held.Kind
}

// CheckReplace refuses to write an artifact over one of the command's inputs, or over an artifact of another kind,
// such as an update over a site's bundle. A directory that bundler did not write is refused by oci.NewWriter.
func CheckReplace(ctx context.Context, guard userfile.Guard, dir string, kind Kind) error {
	if err := guard.CheckInputs(dir); err != nil {
		return err
	}
	if held := KindAt(ctx, dir); held != "" && held != kind {
		return failure.Input.Errorf("%s holds %s, and this is %s; give each a directory of its own", dir, held, kind)
	}
	return nil
}

// PrepareSigned signs root and the statements about it, and makes the writer's layout ready to publish.
func PrepareSigned(ctx context.Context, writer *oci.Writer, root oci.Descriptor, signers []*sign.Signer, statements ...oci.Statement) error {
	var signatures []oci.Descriptor
	var keys []*sign.PublicKey
	for _, signer := range signers {
		stored, err := writer.Sign(ctx, signer, root)
		if err != nil {
			return err
		}
		signatures, keys = append(signatures, stored), append(keys, signer.PublicKey())
		for _, statement := range statements {
			stored, err := writer.Attest(ctx, signer, root, statement)
			if err != nil {
				return err
			}
			signatures = append(signatures, stored)
		}
	}
	signatures, err := writer.KeepSignatures(ctx, root, signatures, keys...)
	if err != nil {
		return err
	}
	return writer.Prepare(root, signatures)
}

// AdviseOnSpace adds a remedy to an error from a full disk, which may look roomy once the unfinished files are gone.
func AdviseOnSpace(dir string, err error) error {
	if !failure.NoSpace(err) {
		return err
	}
	return fmt.Errorf("%w\nwhat %s holds is kept until its replacement is whole; free some space, or choose another directory", err, dir)
}
