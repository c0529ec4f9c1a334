// Package loader finds and opens the CUDA driver library at run time, with no
// cgo, and says why when it cannot.
//
// Most programs call driver.Load, which uses this package. Use it directly to
// show the user what was tried, or to reach the library without the rest of
// cuevent. Nothing happens at import.
//
// # Search order
//
// If the environment variable CUEVENT_LIBCUDA is set and not empty, [Find] tries only the file
// or folder that it names. In a folder the file is libcuda.so.1, then libcuda.so, or on Windows
// nvcuda.dll. Quotes and spaces around the value are dropped, and a leading ~/ is expanded.
//
// Otherwise, on Linux, it takes the first of these that works:
//
//  1. libcuda.so.1 through the system loader;
//  2. libcuda.so.1 in each absolute folder of LD_LIBRARY_PATH, which gets past
//     a stub that shadows the driver;
//  3. libcuda.so.1 in the folders that Debian, Ubuntu, RHEL, Arch, WSL2, GKE,
//     Jetson and NixOS install it in.
//
// On Windows it tries nvcuda.dll in System32. It never looks in the working
// directory, or in a stubs or compat folder that the system was not told to use.
//
// An empty or "." entry in LD_LIBRARY_PATH would lead the system loader to the working
// directory, and to folders under it such as glibc-hwcaps/x86-64-v2 and tls. If one of those
// holds a libcuda.so.1, step 1 is left out. Any other relative entry, such as "lib", is taken
// as meant.
//
// A candidate works if it loads, is CUDA 11.0 or newer, and its cuInit
// succeeds. Any other is closed again, and the search goes on. NVIDIA's driver
// stays in the process even so, where other libraries may get it; its [Attempt]
// says that, and a search that then succeeds logs a warning.
//
// A program that is setuid or setgid, or has file capabilities, ignores both
// variables, and says so of CUEVENT_LIBCUDA in its error or in the log. The driver
// obeys its own variables in any program, so before loading it this package unsets,
// and logs, each inherited variable that starts with CUDA_ or CUDBG_ and ends in
// _PATH, _FILE, _PIPE, _DIRECTORY or _DLL. A value that the program has changed stays,
// as does CUDA_PATH, which the driver does not read.
//
// # Failures
//
// Every failure of [Find] and [Open] is an [*Error] that matches
// [ErrUnavailable] and holds one [Attempt] for each path tried. The command
// "cuevent doctor" prints the same list with advice.
//
// # Platforms
//
// The library can be loaded on linux/amd64, linux/arm64 and windows/amd64. On
// any other target, and with the nocuda build tag, the package compiles without
// purego and every load fails with [ErrUnavailable]. So does every load in a
// program from "cuevent static" that has started on a system without glibc.
package loader
