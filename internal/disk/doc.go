// Package disk is the area for the formats of a bootable disk: filesystems, partitions, hash trees, kernel images and
// their signatures, and the writing of an image to a drive. What goes onto a disk is decided in build/osimage.
package disk
