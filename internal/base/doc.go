// Package base is the area for small helpers that know nothing of RKE2, bundles or disks: kinds of error, sizes,
// streams, and the files that people write or name. They import nothing else of this module.
package base
