package web_test

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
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

// A stalledClient reads nothing until it leaves. While it is written to, the
// bytes count in held.
type stalledClient struct {
	http.ResponseWriter
	held *atomic.Int64
	left context.Context
	quit context.CancelFunc
}

func newStalledClient(t *testing.T, held *atomic.Int64) stalledClient {
	left, quit := context.WithCancel(t.Context())
	return stalledClient{httptest.NewRecorder(), held, left, quit}
}

func (c stalledClient) Write(p []byte) (int, error) {
	c.held.Add(int64(len(p)))
	defer c.held.Add(-int64(len(p)))
	<-c.left.Done()
	return 0, os.ErrDeadlineExceeded
}

// A clientWithDeadline can be cut off, as one of net/http's can.
type clientWithDeadline struct{ stalledClient }

func (c clientWithDeadline) SetWriteDeadline(at time.Time) error {
	time.AfterFunc(time.Until(at), c.quit)
	return nil
}

// stall has w ask for the trace, and returns when the handler can do no more.
func stall(t *testing.T, h http.Handler, w http.ResponseWriter) {
	go h.ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/trace.json", nil))
	synctest.Wait()
}

func TestStalledClientDelaysNobodyWhileThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, client := web.Handler(recorderWith("matmul")), newStalledClient(t, new(atomic.Int64))
		stall(t, h, clientWithDeadline{client})
		time.Sleep(time.Hour)
		began := time.Now()
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/").Code)
		assert.Zero(t, time.Since(began))
		assert.NoError(t, client.left.Err(), "nor is it cut off")
	})
}

func TestStalledClientsHoldAtMost64MiBAndGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var held atomic.Int64
		h := web.Handler(recorderOfSize(14))
		var clients []stalledClient
		for range 6 {
			clients = append(clients, newStalledClient(t, &held))
			stall(t, h, clientWithDeadline{clients[len(clients)-1]})
			require.LessOrEqual(t, held.Load(), int64(64*mib))
		}
		assert.Greater(t, held.Load(), int64(56*mib), "four fit")

		began := time.Now()
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/trace.json").Code)
		assert.Equal(t, 5*time.Second, time.Since(began), "the grace of the first clients")
		for i, c := range clients {
			assert.Equal(t, i < 3, c.left.Err() != nil, "only the oldest are cut off; this is client %d", i)
		}
	})
}

func TestResponseLargerThanTheLimitIsSentAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var held atomic.Int64
		h, client := web.Handler(recorderOfSize(64)), newStalledClient(t, &held)
		stall(t, h, clientWithDeadline{client})
		assert.Greater(t, held.Load(), int64(64*mib))
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/table.txt").Code)
		assert.Zero(t, held.Load())
	})
}

func TestClientsThatCannotBeCutOffAreStillLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, client := web.Handler(recorderOfSize(33)), newStalledClient(t, new(atomic.Int64))
		stall(t, h, client)
		w := request(h, http.MethodGet, "/trace.json")
		assert.Equal(t, http.StatusServiceUnavailable, w.Code)
		assert.Contains(t, w.Body.String(), "SetWriteDeadline")
		assert.Equal(t, http.StatusOK, request(h, http.MethodGet, "/table.txt").Code, "what fits is served")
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
