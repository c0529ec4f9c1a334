// Package dynlib opens shared libraries, and knows where NVIDIA's driver puts its own. It is empty in a
// build that cannot load CUDA.
package dynlib
