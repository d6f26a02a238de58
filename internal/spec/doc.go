// Package spec is the area for declarations: what a profile and a lock say, how RKE2's releases behave, and the names
// on which a builder and a node must agree. These packages check and describe. They download and install nothing.
package spec
