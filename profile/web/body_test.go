package web_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

const mib = 1 << 20

// recorderOfSize returns a recorder whose trace is a little over so many MiB.
func recorderOfSize(mibs int) *profile.Recorder {
	r, attrs := profile.NewRecorder(128*mibs), []slog.Attr{slog.String("padding", strings.Repeat("x", 8<<10))}
	for i := range 128 * mibs {
		r.Handle(context.Background(), profile.Record{Name: "matmul", Attrs: attrs, Start: time.Unix(int64(1+i), 0), Duration: time.Millisecond})
	}
	return r
}

// A stalledClient reads nothing until it is resumed. Like the writers of much middleware,
// it has no way to set a deadline.
type stalledClient struct {
	http.ResponseWriter
	resumed, served chan struct{}
	abort           any // what the handler panicked with
}

func (c *stalledClient) Write(p []byte) (int, error) {
	<-c.resumed
	return len(p), nil
}

// stall has a new client ask for the trace, and returns when the handler can do no more.
func stall(t *testing.T, h http.Handler) *stalledClient {
	c := &stalledClient{ResponseWriter: httptest.NewRecorder(), resumed: make(chan struct{}), served: make(chan struct{})}
	go func() {
		defer close(c.served)
		defer func() { c.abort = recover() }()
		h.ServeHTTP(c, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/trace.json", nil))
	}()
	synctest.Wait()
	return c
}

// resume reads on, and reports whether the response was cut off.
func (c *stalledClient) resume(t *testing.T) (cutOff bool) {
	close(c.resumed)
	<-c.served
	assert.Contains(t, []any{nil, http.ErrAbortHandler}, c.abort)
	return c.abort != nil
}

// heapMeter returns a function that gives the bytes by which the live heap has grown since this call.
func heapMeter() func() int64 {
	live := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // a sync.Pool outlasts one
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	before := live()
	return func() int64 { return live() - before }
}

func TestStalledClientDelaysNobodyWhileThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := web.Handler(recorderOfSize(1))
		client := stall(t, h)
		time.Sleep(time.Hour)
		began := time.Now()
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/").Code)
		assert.Zero(t, time.Since(began))
		assert.False(t, client.resume(t), "nor is it cut off")
	})
}

func TestStalledClientsHoldAtMost64MiBAndGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := web.Handler(recorderOfSize(14))
		held := heapMeter()
		var clients []*stalledClient
		for range 6 {
			clients = append(clients, stall(t, h))
			require.LessOrEqual(t, held(), int64((64+14)*mib), "one more may be waiting for room")
		}

		began := time.Now()
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/trace.json").Code)
		assert.Equal(t, 5*time.Second, time.Since(began), "the grace of the first clients")
		clients = append(clients, stall(t, h))
		assert.Greater(t, held(), int64(56*mib), "four fit")
		assert.LessOrEqual(t, held(), int64(64*mib))
		for i, c := range clients {
			assert.Equal(t, i < 3, c.resume(t), "only the oldest are cut off; this is client %d", i)
		}
	})
}

func TestResponseLargerThanTheLimitIsSentAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := web.Handler(recorderOfSize(64))
		held := heapMeter()
		client := stall(t, h)
		assert.Greater(t, held(), int64(64*mib))
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/table.txt").Code)
		assert.Less(t, held(), int64(mib))
		assert.True(t, client.resume(t))
	})
}

func TestRequestThatWaitsForRoomCanGiveUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := web.Handler(recorderOfSize(33))
		client := stall(t, h)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/trace.json", nil))
		assert.Equal(t, http.StatusServiceUnavailable, w.Code)
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/table.txt").Code, "what fits is served")
		assert.False(t, client.resume(t))
	})
}

// A pipeListener accepts the connections that are sent to it. Pipes buffer
// nothing, and work in a synctest bubble.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error { close(l); return nil }

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func (l pipeListener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	l <- server
	return client, nil
}

func TestServerCutsOffAStalledClientWhichSeesAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, server := make(pipeListener), http.Server{Handler: web.Handler(recorderOfSize(33))}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		client := http.Client{Transport: &http.Transport{DialContext: listener.dial, DisableCompression: true, DisableKeepAlives: true}}

		stalled, err := client.Get("http://pipe/trace.json")
		require.NoError(t, err)
		defer stalled.Body.Close()
		healthy, err := client.Get("http://pipe/trace.json")
		require.NoError(t, err)
		defer healthy.Body.Close()

		n, err := io.Copy(io.Discard, healthy.Body)
		require.NoError(t, err)
		assert.Greater(t, n, int64(33*mib))
		_, err = io.Copy(io.Discard, stalled.Body)
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
		time.Sleep(time.Second) // net/http lingers over a closed connection
	})
}
