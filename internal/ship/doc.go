// Package ship is the area for getting a finished artifact to a site and onto its nodes: deltas and diffs, the
// catalog of a bundle's images, the read-only server, and the Plans for a rollout.
package ship
