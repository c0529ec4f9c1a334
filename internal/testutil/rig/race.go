//go:build race

package rig

// Race reports whether the race detector is on, which makes sync.Pool lose items.
const Race = true
