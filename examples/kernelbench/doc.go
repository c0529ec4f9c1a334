// Package kernelbench shows how to time a kernel: in a Go benchmark with
// cudatest.Benchmark, and anywhere else with profile.Measure and profile.Compare. The code
// is in its test file, and skips on a machine with no GPU.
//
//	go test -v -bench . ./examples/kernelbench
package kernelbench
