//go:build (amd64 || arm64) && !android && !nocuda

package bench

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/cublas"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// BenchmarkServer is a batching server on six streams. Each of its two workers takes up to eight
// waiting requests, and for them runs an upload, four cuBLAS products and a download. Each client
// sends its next request when the last is answered. The times and the rates are of batches.
func BenchmarkServer(b *testing.B) {
	for _, load := range []struct {
		name    string
		clients int
	}{{"light", 1}, {"full", 64}} {
		b.Run(load.name, func(b *testing.B) {
			r := fixture.GPU(b)
			workers := []*pipeline{newModel(r), newModel(r)}
			compareMarkings(b, r, func(m marking, until time.Time, took []time.Duration) []time.Duration {
				return append(took, serveClients(b, workers, load.clients, m, until)...)
			})
		})
	}
}

func newModel(r *fixture.Fixture) *pipeline {
	const rows, layers, batchWords = 1024, 4, 64 << 10
	host, err := r.HostBuffer(batchWords)
	require.NoError(r.T, err)
	device, err := r.DeviceBuffer(batchWords)
	require.NoError(r.T, err)
	p := newPipeline(r)
	multiply := cublas.Open(r, p.streams[1], rows)
	p.stages = [3]func() error{
		func() error { return r.Copy(p.streams[0], device, host) },
		func() error {
			for range layers {
				if err := multiply(rows); err != nil {
					return err
				}
			}
			return nil
		},
		func() error { return r.Copy(p.streams[2], host, device) },
	}
	return p
}

// serveClients returns how long each batch took. A request is the channel for its answer.
func serveClients(b *testing.B, workers []*pipeline, clients int, m marking, until time.Time) (took []time.Duration) {
	var (
		requests         = make(chan chan error, clients)
		sending, working sync.WaitGroup
		mu               sync.Mutex // guards took
	)
	for range clients {
		sending.Go(func() {
			for answer := make(chan error, 1); time.Now().Before(until); {
				requests <- answer
				if err := <-answer; err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	for _, p := range workers {
		working.Go(func() {
			var batch []chan error
			for first := range requests {
				start := time.Now()
				batch = fillBatch(append(batch[:0], first), requests)
				done, err := p.queue(m)
				if err == nil {
					err = done.Wait(context.Background())
				}
				mu.Lock()
				took = append(took, time.Since(start))
				mu.Unlock()
				for _, answer := range batch {
					answer <- err
				}
			}
		})
	}
	sending.Wait()
	close(requests)
	working.Wait()
	return took
}

// fillBatch adds the requests that are waiting already.
func fillBatch(batch []chan error, requests <-chan chan error) []chan error {
	for len(batch) < 8 {
		select {
		case next := <-requests:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}
