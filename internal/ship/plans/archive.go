package plans

import (
	"archive/tar"
	"context"
	"io"
	"time"

	"github.com/bundler/bundler/internal/artifact/bundle"
	"github.com/bundler/bundler/internal/artifact/oci"
	"github.com/bundler/bundler/internal/build/image"
	"github.com/bundler/bundler/internal/spec/imageref"
	"github.com/bundler/bundler/internal/spec/lock"
	"github.com/bundler/bundler/internal/spec/rke2"
)

// WriteArchive writes one architecture as a tar for RKE2's images directory, under the name that the Plans use.
func (i *Image) WriteArchive(ctx context.Context, w io.Writer, name imageref.Reference, arch rke2.Arch) error {
	entries, err := image.Archives(i.blobs, []lock.Image{{Ref: name.String(), Digest: i.Index.Digest, Manifests: i.manifests}}, arch)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(w)
	for _, member := range entries[0].Tar {
		if err := i.copyMember(ctx, archive, member); err != nil {
			return err
		}
	}
	return archive.Close()
}

func (i *Image) copyMember(ctx context.Context, archive *tar.Writer, member bundle.TarMember) error {
	file, err := i.blobs.Open(member.Digest)
	if err != nil {
		return err
	}
	content := oci.Verified(ctx, file, oci.Descriptor{Digest: member.Digest, Size: member.Size}.Blob(), member.Name)
	defer content.Close()
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: member.Name, Size: member.Size, Mode: 0o644, ModTime: time.Unix(0, 0)}); err != nil {
		return err
	}
	_, err = io.Copy(archive, content)
	return err
}
