// Package bench holds the benchmarks behind docs/performance.md.
//
// The programs in rivals do the same work in C, PyTorch, CuPy and Triton, and print
// it in the same format. The bundle's run.sh runs them side by side, each heavy
// benchmark in a process of its own, and compares the results with the targets.
package bench
