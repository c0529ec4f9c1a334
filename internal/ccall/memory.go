package ccall

import "unsafe"

// Slice views n elements of memory that C allocated.
func Slice[T any](address uintptr, n int) []T {
	// Read as a pointer, not converted: vet cannot know that Go never owned it.
	return unsafe.Slice(*(**T)(unsafe.Pointer(&address)), n)
}
