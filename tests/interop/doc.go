// Package interop tests that events and streams pass between cuevent and code that
// knows nothing of it: the CUDA runtime in this process, and PyTorch in another.
//
// The tests need a GPU. They also need libcudart and a python3 with PyTorch, and
// skip without those unless CUEVENT_REQUIRE_TOOLS=1.
package interop
