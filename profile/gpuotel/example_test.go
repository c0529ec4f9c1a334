package gpuotel_test

import (
	"context"
	"fmt"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpuotel"
)

func ExampleNewSink() {
	gpu := sim.New() // a service calls driver.Load instead
	device, err := gpu.Driver().Primary(0)
	if err != nil {
		panic(err)
	}
	defer device.Close()
	stream := device.DefaultStream()

	exporter := tracetest.NewInMemoryExporter() // and has an OTLP exporter
	traces := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
	sink, err := gpuotel.NewSink(traces, nil)
	if err != nil {
		panic(err)
	}
	profiler := profile.New(profile.To(sink))
	defer profiler.Close()

	ctx, request := traces.Tracer("server").Start(context.Background(), "request")
	span := profiler.Start(ctx, stream, "matmul")
	if err := gpu.Run(stream, time.Millisecond); err != nil {
		panic(err)
	}
	span.End()
	request.End()

	if err := profiler.Flush(ctx); err != nil {
		panic(err)
	}
	for _, s := range exporter.GetSpans() {
		if s.Parent.Equal(request.SpanContext()) {
			fmt.Println("the request has a child:", s.Name)
		}
	}
	// Output: the request has a child: matmul
}
