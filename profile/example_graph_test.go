package profile_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
)

func ExampleInGraphs() {
	gpu := sim.New() // on a GPU, use driver.Load, and launch kernels in place of gpu.Run
	c, err := gpu.Driver().Primary(0)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	s, _ := c.NewStream()
	defer s.Close()
	ctx, rec := context.Background(), profile.NewRecorder(1000)
	p := profile.New(profile.To(rec), profile.InGraphs())
	defer p.Close()

	model, err := s.Capture(func() error {
		span := p.Start(ctx, s, "attention")
		_ = gpu.Run(s, 300*time.Microsecond)
		span = span.Next("feed forward")
		defer span.End()
		return gpu.Run(s, 200*time.Microsecond)
	})
	if err != nil {
		log.Panic(err)
	}
	defer model.Close()
	for range 10 {
		_, _ = p.Launch(ctx, s, model, "batch")
	}

	_ = p.Flush(ctx)
	for _, stats := range rec.Stats()[1:] { // the first is the batch
		fmt.Println(stats.Name, stats.Count, stats.Mean)
	}
	// Output:
	// attention 10 300µs
	// feed forward 10 200µs
}

func ExampleOnStall() {
	gpu := sim.New()
	c, err := gpu.Driver().Primary(0)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	s, _ := c.NewStream(driver.Name("compute"))
	defer s.Close()
	stalls := make(chan []profile.Record, 1)
	p := profile.New(profile.OnStall(10*time.Millisecond, func(stalled []profile.Record) { stalls <- stalled }))
	defer p.Close()

	span := p.Start(context.Background(), s, "stuck")
	_ = gpu.Run(s, time.Hour)
	span.Next("behind it").End()

	fmt.Println("stalled:", (<-stalls)[0].Name)
	for _, rec := range p.InFlight() {
		fmt.Println(rec.Name, "is", rec.State, "on", rec.Stream)
	}
	// Output:
	// stalled: stuck
	// stuck is running on compute
	// behind it is queued on compute
}
