package profile_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
)

func ExampleProfiler() {
	g := sim.New() // on a GPU, use driver.Load, and launch a kernel in place of g.Run
	c, err := g.Driver().Primary(0)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	ctx, s := context.Background(), c.DefaultStream()

	rec := profile.NewRecorder(1000)
	p := profile.New(profile.To(rec))
	defer p.Close()

	for batch := range 3 {
		span := p.Start(ctx, s, "matmul", slog.Int("batch", batch))
		_ = g.Run(s, time.Millisecond)
		span.End()
	}

	if err := p.Flush(ctx); err != nil {
		log.Panic(err)
	}
	stats := rec.Stats()[0]
	fmt.Println(stats.Name, stats.Count, stats.Total >= 3*time.Millisecond)
	// Output: matmul 3 true
}

// For a real PTX kernel, see examples/kernelbench in the repository.
func ExampleMeasure() {
	g := sim.New()
	c, err := g.Driver().Primary(0)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	s := c.DefaultStream()

	summary, err := profile.Measure(context.Background(), s, func() error {
		return g.Run(s, 10*time.Microsecond)
	})
	fmt.Println(summary.Median, err)
	// Output: 10µs <nil>
}

func ExampleCompare() {
	g := sim.New()
	c, err := g.Driver().Primary(0)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	s := c.DefaultStream()

	before := func() error { return g.Run(s, 100*time.Microsecond) }
	after := func() error { return g.Run(s, 80*time.Microsecond) }
	result, err := profile.Compare(context.Background(), s, before, after, profile.Bytes(8<<20))
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%.2f of the time, at %.0f GB/s; faster: %v\n", result.Ratio, result.B.BytesPerSecond/1e9, result.High < 1)
	// Output: 0.80 of the time, at 105 GB/s; faster: true
}

func ExampleTimestamps() {
	var timestamps profile.Timestamps
	token := timestamps.Start()
	timestamps.Fail(errors.New("the device was lost"))
	_, err := timestamps.Stop(token)
	fmt.Println(err, timestamps.Empty())
	// Output: the device was lost true
}
