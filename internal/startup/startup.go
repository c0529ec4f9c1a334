// Package startup holds the entry point of a static file, which makes glibc optional.
//
// The code is linked into every program that is built without cgo for linux/amd64 or
// linux/arm64, and never runs until "cuevent static" has filled in the program's [Plan]
// and pointed the ELF header at it. docs/architecture.md says how it works.
package startup

import "unsafe"

// Magic begins a Plan, and changes whenever its layout or meaning does. The assembly has a copy.
const Magic = "cuevent start 1\x00"

// A Plan is a block in the program's data, through which the linker and "cuevent static" tell the entry point what
// it needs, and the entry point tells Go whether it found glibc. Its addresses are those of the file, before any
// relocation.
//
// A hook is a variable through which the Go runtime calls C, to start a thread for example. purego sets them all,
// and without glibc the entry point must clear them.
type Plan struct {
	// Set by the linker.
	Magic [len(Magic)]byte
	Self  uint64     // the Plan's address
	Start uint64     // the entry point's address
	Hooks [17]uint64 // the address of each hook, and then 0

	// Set by the command.
	Entry             uint64        // the runtime's own entry point
	Relocs, RelocsEnd uint64        // the relocations of a position-independent program
	HeaderCount       uint64        // how many entries Headers has
	Headers           [16 * 56]byte // the program headers that glibc's loader is shown
	Loader            [256]byte     // the loader's path, ending in NUL

	// Set by the entry point, if the program runs without glibc.
	Errno uint64
}

// The places in a Plan that program headers point to.
const (
	HeadersOffset = uint64(unsafe.Offsetof(Plan{}.Headers))
	LoaderOffset  = uint64(unsafe.Offsetof(Plan{}.Loader))
)
