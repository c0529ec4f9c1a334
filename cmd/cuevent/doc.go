// Command cuevent checks that CUDA is usable on this machine, shows the library at work, opens and
// compares logs, and makes programs static. Run "cuevent help" for its commands.
//
// # Opening and comparing logs
//
//	cuevent view [-o FILE] [-port N] PATH...
//	cuevent diff [-by KEY] [-name REGEXP] [-fail-over PERCENT] [-noise PERCENT] [-all] OLD NEW
//
// These read what package gpulog wrote, and need no GPU. A path is a file, a folder, a pattern such
// as "logs/*.jsonl", or - for standard input. A path that is missing or a log that is damaged gives exit code 2.
// docs/comparing.md in the repository explains the report.
//
// # Making a program static
//
//	cuevent static [-o OUT] BINARY
//
// This replaces BINARY, or writes the file or folder OUT. It runs on any system, needs no other
// tool, and is silent when all is well. The program may be stripped, position-independent, or a
// test binary. "-o -" writes to standard output, unless that is a terminal.
//
// The result is the same size, with no interpreter and no dynamic section. The same input
// always gives the same bytes, and a file that has been rewritten is left alone. Its Go build ID
// changes, so that "go build" does not take it to be up to date. Its GNU build ID stays.
//
// A file is replaced in one step, and a symbolic link to it stays a link. BINARY keeps its
// permissions, its setuid and setgid bits, and its extended attributes, which on Linux include
// capabilities and the ACL. OUT is a copy, and gets only the permissions. A file that is replaced
// keeps its owner if you may set that. Standard error names what is not carried over: an owner,
// other hard links, an IMA or EVM signature, and the bits and attributes that a copy lacks.
//
// The command refuses these, with exit code 1 and the file unchanged:
//
//   - a file that is cut short, damaged, packed or not a Go program, which it sees from the headers;
//   - a file of 2 GiB or more, a pipe or a device;
//   - without -o, a file whose setuid bit, setgid bit or attributes you may not set again;
//   - a target other than linux/amd64 and linux/arm64;
//   - a build with cgo, or with the nocuda tag;
//   - a program that does not import cuevent, or whose version of it has other start-up code;
//   - a release of Go or purego that it does not know, or a fork of purego with more hooks into
//     the runtime.
//
// # How a static program starts
//
// It looks for the loader that it was linked for: /lib64/ld-linux-x86-64.so.2,
// /lib/ld-linux-aarch64.so.1, or the path given to -ldflags=-I. A build made on Alpine gets
// glibc's usual path. Anything but glibc's loader at that path counts as no glibc, and the
// program then runs without CUDA. This step runs no other program, writes no file and needs no
// /proc.
//
// With glibc's loader, the program needs libc.so.6, libdl.so.2 and libpthread.so.0 too, and
// NVIDIA's driver also needs libm.so.6 and librt.so.1. If one of the first three is missing,
// the loader names it and exits before main.
//
// gdb does not see the program's C libraries, and the program cannot be started as "ld.so
// ./server". Use the default build for both.
package main
