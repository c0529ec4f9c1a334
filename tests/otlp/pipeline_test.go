package otlp

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpuotel"
)

// A pipeline leads from a sink to what a collector received.
type pipeline struct {
	sink   profile.Sink
	traces *sdktrace.TracerProvider
	meters *sdkmetric.MeterProvider

	spans   consumertest.TracesSink
	metrics consumertest.MetricsSink
}

func newPipeline(t *testing.T) *pipeline {
	p := new(pipeline)
	endpoint := "http://" + p.startReceiver(t)
	spanExporter, err := otlptracegrpc.New(t.Context(), otlptracegrpc.WithEndpointURL(endpoint))
	require.NoError(t, err)
	metricExporter, err := otlpmetricgrpc.New(t.Context(), otlpmetricgrpc.WithEndpointURL(endpoint))
	require.NoError(t, err)
	p.traces = sdktrace.NewTracerProvider(sdktrace.WithBatcher(spanExporter))
	p.meters = sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewPeriodicReader(metricExporter)))
	p.sink, err = gpuotel.NewSink(p.traces, p.meters)
	require.NoError(t, err)
	return p
}

// freeAddress returns one on loopback, for a server that does not tell which port it got.
func freeAddress(t *testing.T) string {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, probe.Close())
	return probe.Addr().String()
}

func (p *pipeline) startReceiver(t *testing.T) (address string) {
	address = freeAddress(t)
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig().(*otlpreceiver.Config)
	config.Protocols.GRPC.GetOrInsertDefault().NetAddr.Endpoint = address
	settings := receivertest.NewNopSettings(factory.Type())
	// One configuration makes one receiver, which takes both signals.
	_, err := factory.CreateMetrics(t.Context(), settings, config, &p.metrics)
	require.NoError(t, err)
	receiver, err := factory.CreateTraces(t.Context(), settings, config, &p.spans)
	require.NoError(t, err)
	require.NoError(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { assert.NoError(t, receiver.Shutdown(context.Background())) })
	return address
}

// finish shuts the SDK down, and returns what was received, by name.
func (p *pipeline) finish(t *testing.T) (map[string]ptrace.Span, map[string]pmetric.Metric) {
	require.NoError(t, p.traces.Shutdown(t.Context()))
	require.NoError(t, p.meters.Shutdown(t.Context()))
	spans, metrics := map[string]ptrace.Span{}, map[string]pmetric.Metric{}
	for _, batch := range p.spans.AllTraces() {
		for _, scope := range batch.ResourceSpans().At(0).ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				spans[span.Name()] = span
			}
		}
	}
	for _, batch := range p.metrics.AllMetrics() {
		for _, scope := range batch.ResourceMetrics().At(0).ScopeMetrics().All() {
			for _, metric := range scope.Metrics().All() {
				metrics[metric.Name()] = metric
			}
		}
	}
	return spans, metrics
}
