package gpuotel_test

import (
	"context"
	"fmt"
	"log"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpuotel"
)

func ExampleNewSink() {
	exporter := tracetest.NewInMemoryExporter() // a service has an OTLP exporter here
	traces := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
	sink, err := gpuotel.NewSink(traces, nil)
	if err != nil {
		log.Fatal(err)
	}

	ctx, request := traces.Tracer("server").Start(context.Background(), "request")
	sink.Handle(ctx, profile.Record{Name: "matmul", Start: time.Now(), Duration: 850 * time.Microsecond})
	request.End()

	span := exporter.GetSpans()[0]
	fmt.Println(span.Name, "is a child of the request:", span.Parent.Equal(request.SpanContext()))
	// Output: matmul is a child of the request: true
}
