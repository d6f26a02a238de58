package diskfile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/bundler/bundler/internal/base/userfile"
	"github.com/bundler/bundler/internal/disk/gpt"
	"github.com/bundler/bundler/internal/disk/iso"
	"github.com/bundler/bundler/internal/disk/qcow2"
	"github.com/bundler/bundler/pkg/store"
)

// InstallerLabel is the volume label of an ISO that a build wrote.
const InstallerLabel = "BUNDLER_INSTALLER"

// CheckReplace refuses to overwrite path or its signatures if no build wrote them, or if the image has been booted.
func CheckReplace(path string, guard userfile.Guard) error {
	err := guard.CheckFile(path, imageObjection)
	if err != nil {
		return err
	}
	signatures, err := SignatureFiles(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	for _, file := range signatures {
		err = errors.Join(err, guard.CheckFile(file, signatureObjection))
	}
	return err
}

func imageObjection(path string) string {
	file, size, err := openRegular(path)
	if err != nil {
		return "cannot be read"
	}
	defer file.Close()
	head, err := iso.ReadHead(file)
	if err == nil && head.Label == InstallerLabel {
		return ""
	}
	var raw io.ReaderAt = file
	image, err := qcow2.Open(file)
	if err == nil {
		raw, size = image, image.Size()
	}
	table, err := gpt.Read(raw, size)
	switch {
	case err != nil:
		return "is not a whole disk image as a build writes it"
	case table.HasBooted(raw):
		return "has been booted, with a machine's data on it"
	}
	return ""
}

func signatureObjection(path string) string {
	data, err := readSignature(path)
	if err != nil || !bytes.Contains(data, []byte("application/vnd.dev.sigstore.bundle")) {
		return "is not a signature"
	}
	return ""
}

// Replace returns the steps that move the signed image at staged, and its signatures, to path. After every step the
// image at path has a valid signature: the new ones arrive first, under spare names, and the old ones leave last, for
// staged's directory, which the caller removes. If the image is unchanged, other keys' signatures stay.
func Replace(staged, path string) ([]userfile.Step, error) {
	fresh, err := readSignatures(staged)
	if err != nil {
		return nil, err
	}
	held, err := readSignatures(path)
	if err != nil {
		return nil, err
	}
	var stale []string
	for _, old := range held {
		if !slices.ContainsFunc(fresh, func(s signature) bool { return s.subject == old.subject }) {
			stale = append(stale, old.file)
		}
	}
	var before, after []userfile.Step
	for _, s := range fresh {
		if s.err != nil {
			return nil, s.err
		}
		file, data := s.file, s.data
		final := filepath.Join(filepath.Dir(path), filepath.Base(file))
		spare, copied := path+"."+store.BlobOf(data).Digest.Short()+Suffix, file+".spare"
		err = userfile.Write(copied, data)
		if err == nil {
			err = userfile.Inherit(copied, final)
		}
		if err != nil {
			return nil, err
		}
		before = append(before, userfile.Replace(copied, spare))
		after = append(after, userfile.Replace(file, final))
		stale = append(slices.DeleteFunc(stale, func(old string) bool { return old == final || old == spare }), spare)
	}
	for _, file := range stale {
		after = append(after, userfile.Move(file, filepath.Join(filepath.Dir(staged), filepath.Base(file)+".stale")))
	}
	return slices.Concat(before, []userfile.Step{userfile.Replace(staged, path)}, after), nil
}
