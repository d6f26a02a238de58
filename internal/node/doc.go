// Package node is the area for everything that runs on a node: booting a disk, installing and switching generations,
// and keeping the cluster as its bundle says. It is bundler-node's code, so it never imports build or ship.
package node
