// Package startup holds the entry point of a static file, which makes glibc optional.
//
// The code is linked into every program that is built without cgo for linux/amd64 or
// linux/arm64, and never runs until "cuevent static" has filled in the program's [Plan]
// and pointed the ELF header at it. docs/architecture.md says how it works.
package startup

import "unsafe"

// Magic begins a Plan, and changes whenever its layout or meaning does. The assembly has a copy.
const Magic = "cuevent start 1\x00"

// A Plan is how the linker, the command and the entry point talk to each other, in the
// program's data. Its addresses are those of the file, before any relocation.
type Plan struct {
	// Set by the linker.
	Magic [len(Magic)]byte
	Self  uint64     // the Plan's address
	Start uint64     // the entry point's
	Hooks [17]uint64 // those of the runtime's pointers into C, and then 0

	// Set by the command.
	Entry             uint64        // the runtime's own entry point
	Relocs, RelocsEnd uint64        // the relocations of a position-independent program
	HeaderCount       uint64        // of Headers
	Headers           [16 * 56]byte // the program headers that glibc's loader is shown
	Loader            [256]byte     // its path, and then NUL

	// Set by the entry point, if the program runs without glibc.
	Errno uint64
}

// The places in a Plan that program headers point to.
const (
	HeadersOffset = uint64(unsafe.Offsetof(Plan{}.Headers))
	LoaderOffset  = uint64(unsafe.Offsetof(Plan{}.Loader))
)
