package cudatest_test

import (
	"testing"

	"github.com/cuevent/cuevent/event"
	"github.com/cuevent/cuevent/tests/cudatest"
)

// The function literal is the body of a BenchmarkXxx function. For one that launches
// a PTX kernel, see examples/kernelbench in the repository.
func ExampleBenchmark() {
	testing.Benchmark(func(b *testing.B) {
		c := cudatest.Require(b)
		s := c.DefaultStream()
		e, err := event.New(c)
		if err != nil {
			b.Fatal(err)
		}
		defer e.Close()
		cudatest.Benchmark(b, s, func() error { return e.Record(s) })
	})
}
