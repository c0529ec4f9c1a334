package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cuevent/cuevent/driver/sim"
	"github.com/cuevent/cuevent/profile"
)

// inBubble runs use with a server on a simulated clock, and then check with its records.
func inBubble(t *testing.T, use func(*testing.T, *server), check func(*testing.T, records)) {
	synctest.Test(t, func(t *testing.T) {
		g, rec := sim.New(), profile.NewRecorder(1000)
		c, dev, err := open(g)
		if err != nil {
			t.Fatal(err)
		}
		s, err := newServer(c, dev, rec)
		if err != nil {
			t.Fatal(err)
		}
		use(t, s)
		if err := errors.Join(s.close(), dev.Close(), c.Close(), g.Check()); err != nil {
			t.Fatal(err)
		}
		check(t, rec.Records())
	})
}

// get sends a request for n, and checks its status and any answer.
func get(t *testing.T, s *server, n int, params string, status int) {
	t.Helper()
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(http.MethodGet, fmt.Sprintf("/sum?n=%d&%s", n, params), nil))
	if w.Code != status || status == http.StatusOK && w.Body.String() != fmt.Sprintln(1024*(n+1)) {
		t.Errorf("n=%d&%s: got %d with %q, want %d", n, params, w.Code, w.Body, status)
	}
}

// getAll is get for count requests at once, from n up.
func getAll(t *testing.T, s *server, n, count int, params string, status int) {
	var wg sync.WaitGroup
	for i := range count {
		wg.Go(func() { get(t, s, n+i, params, status) })
	}
	wg.Wait()
}

type records []profile.Record

func (all records) named(name string) records {
	return slices.DeleteFunc(slices.Clone(all), func(r profile.Record) bool { return r.Name != name })
}

// linked returns the one record that from links to, which must have this name.
func (all records) linked(t *testing.T, from profile.Record, name string) profile.Record {
	t.Helper()
	i := slices.IndexFunc(all, func(r profile.Record) bool { return r.Name == name && slices.Equal(from.Links, []uint64{r.ID}) })
	if i < 0 {
		t.Fatalf("%s %v links to %v, want one %s", from.Name, from.Attrs, from.Links, name)
	}
	return all[i]
}

func attr(t *testing.T, r profile.Record, key string) int64 {
	t.Helper()
	for _, a := range r.Attrs {
		if n, err := strconv.ParseInt(a.Value.String(), 10, 64); a.Key == key && err == nil {
			return n
		}
	}
	t.Fatalf("%s has %v, want a number for %s", r.Name, r.Attrs, key)
	return 0
}

func TestRequestsLinkToTheBatchThatTheyShare(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		getAll(t, s, 0, maxBatch+3, "timeout=20ms", http.StatusOK)
	}, func(t *testing.T, all records) {
		ids, members := map[int64]bool{}, map[uint64]int64{}
		for _, req := range all.named("request") {
			ids[attr(t, req, "id")] = true
			members[all.linked(t, req, "batch").ID]++
		}
		if len(ids) != maxBatch+3 || len(members) != 2 {
			t.Errorf("%d requests are in %d batches, want %d in 2", len(ids), len(members), maxBatch+3)
		}
		for _, batch := range all.named("batch") {
			if size := attr(t, batch, "size"); size != members[batch.ID] {
				t.Errorf("%d requests link to a batch of %d", members[batch.ID], size)
			}
			upload := all.linked(t, batch, "upload")
			if early := upload.Start.Add(upload.Duration).Sub(batch.Start); early > upload.Uncertainty+batch.Uncertainty {
				t.Errorf("a batch began %v before its upload ended", early)
			}
		}
		for _, stage := range []string{"unpack", "increment", "download"} {
			if got := len(all.named(stage)); got != 2 {
				t.Errorf("%s ran %d times, want 2", stage, got)
			}
		}
	})
}

func TestRecordsTellASlowKernelFromAStalledHost(t *testing.T) {
	for _, cause := range []trouble{noTrouble, slowKernel, stalledHost} {
		t.Run("trouble="+string(cause), func(t *testing.T) {
			inBubble(t, func(t *testing.T, s *server) {
				get(t, s, 7, "timeout=20ms&trouble="+string(cause), http.StatusOK)
			}, func(t *testing.T, all records) {
				batch, increment := all.linked(t, all.named("request")[0], "batch"), all.named("increment")[0]
				if graph := all.linked(t, increment, "graph"); attr(t, graph, "batch") != attr(t, batch, "batch") {
					t.Errorf("the graph has %v, and its batch %v", graph.Attrs, batch.Attrs)
				}
				long := func(d time.Duration) bool { return d > troubleTime*9/10 }
				if long(batch.Duration) != (cause != noTrouble) ||
					long(increment.Duration) != (cause == slowKernel) || long(batch.HostDelay()) != (cause == stalledHost) {
					t.Errorf("the batch took %v, with a kernel of %v and a host delay of %v", batch.Duration, increment.Duration, batch.HostDelay())
				}
			})
		})
	}
}

func TestSlotsAreKeptUntilTheGPUHasFinished(t *testing.T) {
	const full = slots * maxBatch
	inBubble(t, func(t *testing.T, s *server) {
		getAll(t, s, 0, full, "timeout=1ms&trouble=kernel", http.StatusGatewayTimeout)
		get(t, s, full, "timeout=1ms", http.StatusServiceUnavailable)
		getAll(t, s, 100, full, "timeout=1s", http.StatusOK)
		get(t, s, 0, "timeout=1ms", http.StatusGatewayTimeout) // for close to wait for
	}, func(t *testing.T, all records) {
		statuses := map[int64]int{}
		for _, req := range all.named("request") {
			status := attr(t, req, "status")
			if statuses[status]++; status != http.StatusServiceUnavailable {
				all.linked(t, req, "batch")
			}
		}
		if statuses[http.StatusGatewayTimeout] != full+1 || statuses[http.StatusServiceUnavailable] != 1 || statuses[http.StatusOK] != full {
			t.Errorf("the spans have the statuses %v", statuses)
		}
	})
}

func TestBadQueriesReachNoBatch(t *testing.T) {
	inBubble(t, func(t *testing.T, s *server) {
		get(t, s, -1, "timeout=1s", http.StatusBadRequest)
		get(t, s, 7, "timeout=soon", http.StatusBadRequest)
		get(t, s, 7, "timeout=1s&trouble=other", http.StatusBadRequest)
	}, func(t *testing.T, all records) {
		if len(all) != 3 || len(all.named("request")) != 3 {
			t.Errorf("got %v, want the three requests alone", all)
		}
	})
}
