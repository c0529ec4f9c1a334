package kernelbench

import (
	"errors"
	"testing"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/examples/kernel"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/tests/cudatest"
)

func BenchmarkIncrement(b *testing.B) {
	k, s, words := setUp(b)
	// This takes the place of b.Loop, and reports the GPU's time as ns/op.
	cudatest.Benchmark(b, s, func() error { return k.Launch(s, words, 0) })
}

func BenchmarkIncrementAsGraph(b *testing.B) {
	k, s, words := setUp(b)
	// Each word is read and written. The MB/s are by the GPU's time too.
	cudatest.BenchmarkWith(b, s, func() error { return k.Launch(s, words, 0) },
		profile.AsGraph(), profile.ColdCache(), profile.Bytes(2*4*int64(len(words))))
}

func TestCompareTwoSizes(t *testing.T) {
	k, s, words := setUp(t)
	all := func() error { return k.Launch(s, words, 0) }
	few := func() error { return k.Launch(s, words[:256], 0) }
	c, err := profile.Compare(t.Context(), s, all, few, profile.AsGraph())
	if err != nil {
		t.Fatal(err)
	}
	if t.Log(c); c.High >= 1 {
		t.Error("fewer words were not shown to be faster")
	}
}

func TestMeasureIncrement(t *testing.T) {
	k, s, words := setUp(t)
	for i := range words {
		words[i] = uint32(i)
	}
	// Measure decides how often to launch, and each launch adds one, so count them.
	var launches uint32
	summary, err := profile.Measure(t.Context(), s, func() error {
		launches++
		return k.Launch(s, words, 0) // only queue: waiting here would defeat Measure's gate
	})
	if err := errors.Join(err, s.Wait(t.Context())); err != nil {
		t.Fatal(err)
	}
	t.Log(summary)
	for i, got := range words {
		if want := uint32(i) + launches; got != want {
			t.Fatalf("word %d is %d after %d launches, want %d", i, got, launches, want)
		}
	}
}

// setUp skips if there is no GPU. The words are in pinned host memory, so the
// times are mostly those of the bus.
func setUp(tb testing.TB) (*kernel.Kernel, *driver.Stream, []uint32) {
	tb.Helper()
	check := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	c := cudatest.Require(tb)
	k, err := kernel.Load(c)
	check(err)
	tb.Cleanup(func() { check(k.Close()) })
	words, err := k.Alloc(1 << 16)
	check(err)
	tb.Cleanup(func() { check(k.Free(words)) })
	s, err := c.NewStream()
	check(err)
	// Cleanups run last first, so the GPU has finished before the words are freed.
	tb.Cleanup(func() { check(errors.Join(s.Synchronize(), s.Close())) })
	return k, s, words
}
