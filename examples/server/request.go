package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/cuevent/cuevent/profile"
)

// A trouble is a way for a request to delay its batch by troubleTime.
type trouble string

const (
	noTrouble   trouble = ""
	slowKernel  trouble = "kernel"
	stalledHost trouble = "host"

	troubleTime = 5 * time.Millisecond
)

// A request is what a handler passes to the batcher.
type request struct {
	n       uint32
	trouble trouble
	span    *profile.Span
	result  chan result // has room for it, since the handler may have gone
}

type result struct {
	sum uint64
	err error
}

// ServeHTTP answers ?n=7&timeout=20ms: it has the GPU add one to each of a row of
// words that hold n, and gives their sum.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	span := s.profiler.StartHost(r.Context(), "request", slog.Uint64("id", s.lastRequest.Add(1)))
	defer span.End()
	status, body := s.answer(r, span)
	span.SetAttrs(slog.Int("status", status))
	if status >= http.StatusInternalServerError {
		span.Fail(errors.New(body)) // or a quick refusal would count as a quick answer
	}
	if status != http.StatusOK {
		http.Error(w, body, status)
	} else if _, err := fmt.Fprintln(w, body); err != nil {
		slog.Warn("cannot reply", "err", err)
	}
}

func (s *server) answer(r *http.Request, span *profile.Span) (status int, body string) {
	n, errN := strconv.ParseUint(r.FormValue("n"), 10, 32)
	timeout, errTimeout := time.ParseDuration(r.FormValue("timeout"))
	if errN != nil || errTimeout != nil {
		return http.StatusBadRequest, "want a query such as ?n=7&timeout=20ms"
	}
	t := trouble(r.FormValue("trouble"))
	if t != noTrouble && t != slowKernel && t != stalledHost {
		return http.StatusBadRequest, "want trouble=kernel, trouble=host or neither"
	}
	span.SetAttrs(slog.Uint64("n", n))
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()

	req := request{n: uint32(n), trouble: t, span: span, result: make(chan result, 1)}
	select {
	case s.requests <- req:
	case <-ctx.Done():
		return http.StatusServiceUnavailable, "no buffer came free in time"
	}
	var res result
	select {
	case res = <-req.result:
	case <-ctx.Done():
		res.err = ctx.Err()
	}
	switch {
	case errors.Is(res.err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout, "the GPU did not finish in time"
	case res.err != nil:
		return http.StatusInternalServerError, res.err.Error()
	}
	return http.StatusOK, strconv.FormatUint(res.sum, 10)
}
