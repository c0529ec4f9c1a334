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

func ExampleTimestamps() {
	var timestamps profile.Timestamps
	token := timestamps.Start()
	timestamps.Fail(errors.New("the device was lost"))
	_, err := timestamps.Stop(token)
	fmt.Println(err, timestamps.Empty())
	// Output: the device was lost true
}
