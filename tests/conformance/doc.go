// Package conformance holds the simulator and a real GPU to the same tests. Each
// runs as "sim" and as "gpu"; without a GPU the latter skips and says why.
package conformance
