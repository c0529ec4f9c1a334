// Package platform tests what differs between targets: the calls into C, on a
// fake driver library, and what is left where CUDA cannot be loaded. Its tests
// need no Go toolchain, so they also run under qemu, wine and node.
package platform
