// Package format is the area for other people's formats: compressed archives, RPM packages and their dependencies,
// Kubernetes manifests, and a directory that stands for a machine's "/". None of it knows what a bundle is.
package format
