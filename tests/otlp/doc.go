// Package otlp tests gpuotel through the OpenTelemetry SDK and its exporters
// into the collector's own receiver and into Prometheus, on loopback. It is a
// module of its own to keep those out of the modules that users depend on.
package otlp
