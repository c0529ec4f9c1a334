// Package cublas gives tests and benchmarks the work of a real library.
package cublas
