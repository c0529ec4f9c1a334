// Package otlp tests gpuotel through the OpenTelemetry SDK and OTLP exporters
// into the collector's own receiver, on loopback. It is a module of its own to
// keep the collector out of the modules that users depend on.
package otlp
