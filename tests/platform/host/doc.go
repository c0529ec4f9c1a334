// Package host tests what needs a Linux machine's own tools: how the command is
// linked, what a root file system must hold, static and privileged programs, programs
// built with a wait left out, and agreement with NVIDIA's files.
//
// CUEVENT_TEST_CUDA names a CUDA toolkit folder that holds include/cuda.h and
// lib/stubs/libcuda.so. CUEVENT_TEST_DRIVER names a real libcuda.so.1.
package host
