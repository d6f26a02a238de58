package cmdutil

import (
	"github.com/spf13/pflag"

	"github.com/bundler/bundler/internal/artifact/diskfile"
)

// BundleHelp explains the BUNDLE argument.
const BundleHelp = `BUNDLE is a directory (an OCI layout, or one that holds oci/), DIR:TAG or
DIR@DIGEST, a file from export (for a split one, the name given to -o), or a
reference that starts with a registry's host.`

// ImageHelp is BundleHelp for a command that also takes an image or an update.
const ImageHelp = BundleHelp + "\nIt may also be the image from `build --format image`, or a disk's update, DIR/update."

// SiteHelp follows ImageHelp in a command that also takes site files.
const SiteHelp = "\nIt may also be a site file, or a directory of them."

// DiskHelp follows ImageHelp in a command that also takes a disk.
const DiskHelp = "\nAny other file is a disk image, whose signature is FILE" + diskfile.Suffix + "."

// BaseFlag is --base, for a command that needs the blobs which a delta leaves out.
type BaseFlag []string

// Register adds the flag.
func (b *BaseFlag) Register(flags *pflag.FlagSet) {
	flags.StringArrayVar((*[]string)(b), "base", nil, "take what a delta or a patch leaves out from this `BUNDLE`; repeatable")
}
