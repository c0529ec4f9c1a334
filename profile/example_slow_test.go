package profile_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// A link says which batch served a request.
func ExampleSpan_Link() {
	ctx, p := context.Background(), profile.New()
	defer p.Close()

	request := p.StartHost(ctx, "request")
	batch := p.StartHost(ctx, "batch") // or Start, for its work on a stream
	request.Link(batch)
	batch.End()
	request.End()

	requested, _ := request.Result(ctx)
	batched, _ := batch.Result(ctx)
	fmt.Println(requested.Links[0] == batched.ID)
	// Output: true
}

// A parent says which request some work was for. Sample keeps or drops them together.
func ExampleNewContext() {
	ctx, p := context.Background(), profile.New()
	defer p.Close()

	request := p.StartHost(ctx, "request")
	ctx = profile.NewContext(ctx, request)
	tokenize := p.StartHost(ctx, "tokenize") // or Start, for work on a stream
	tokenize.End()
	request.End()

	parent, _ := request.Result(ctx)
	child, _ := tokenize.Result(ctx)
	fmt.Println(child.Parent == parent.ID)
	// Output: true
}

func ExampleSpan_Fail() {
	ctx, rec := context.Background(), profile.NewRecorder(100)
	p := profile.New(profile.To(rec))
	defer p.Close()

	for _, err := range []error{nil, errors.New("out of memory"), nil} {
		span := p.StartHost(ctx, "infer")
		span.Fail(err) // with nil it is End
	}
	if err := p.Flush(ctx); err != nil {
		fmt.Println(err)
	}
	stats := rec.Stats()[0]
	fmt.Println(stats.Count, "timed and", stats.Failed, "failed")
	// Output: 2 timed and 1 failed
}

func ExampleSpan_SetAttrs() {
	ctx, p := context.Background(), profile.New()
	defer p.Close()

	span := p.StartHost(ctx, "request", slog.String("status", "waiting"))
	span.SetAttrs(slog.String("status", "served"), slog.Int("tokens", 42))
	span.End()

	rec, err := span.Result(ctx)
	fmt.Println(rec.Attrs, err)
	// Output: [status=served tokens=42] <nil>
}

// Of these made-up batches, one had a slow kernel and one a host that stalled before End.
func ExampleRecorder_Slowest() {
	rec, start := profile.NewRecorder(10_000), time.Now()
	for _, r := range []profile.Record{
		{Name: "batch", Start: start, Ended: start, Duration: 2 * time.Millisecond},
		{Name: "batch", Start: start, Ended: start, Duration: 6 * time.Millisecond},
		{Name: "batch", Start: start, Ended: start.Add(5 * time.Millisecond), Duration: 7 * time.Millisecond},
	} {
		rec.Handle(context.Background(), r)
	}
	for _, r := range rec.Slowest("batch", 2) {
		fmt.Println(r.Duration, "with a host delay of up to", r.HostDelay())
	}
	// Output:
	// 7ms with a host delay of up to 5ms
	// 6ms with a host delay of up to 0s
}

func ExampleRecorder_Usage() {
	rec, start := profile.NewRecorder(10_000), time.Now()
	for _, r := range []profile.Record{
		{Name: "upload", Stream: "copy", Start: start, Duration: time.Millisecond},
		{Name: "matmul", Stream: "compute", Start: start.Add(4 * time.Millisecond), Duration: 6 * time.Millisecond},
	} {
		rec.Handle(context.Background(), r)
	}
	gpu := rec.Usage()[0] // the devices come before their streams
	fmt.Println("busy for", gpu.Busy, "of", gpu.Window)
	for _, gap := range gpu.Gaps {
		fmt.Println("idle for", gap.Duration, "between", gap.Before.Name, "and", gap.After.Name)
	}
	// Output:
	// busy for 7ms of 10ms
	// idle for 3ms between upload and matmul
}
