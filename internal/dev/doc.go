// Package dev is the area for what is never shipped: the stand-ins for upstream servers and for RKE2, helpers for
// tests, the demo, the benchmark, and the program that packs a release.
package dev
