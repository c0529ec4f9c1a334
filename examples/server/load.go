package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
)

const (
	clients = 32

	hurriedEvery = 8   // one request in so many has a deadline that it may miss
	troubleEvery = 400 // and one in so many asks for each kind of trouble
)

// load sends n requests from more clients than the slots hold, so that a slot
// given back too early is taken at once and shows as a wrong answer.
func load(ctx context.Context, out io.Writer, url string, n int) error {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()

	statuses, errs := make([]int, n), make([]error, clients)
	var wg sync.WaitGroup
	for c := range clients {
		wg.Go(func() {
			for i := c; i < n && errs[c] == nil; i += clients {
				statuses[i], errs[c] = ask(ctx, client, url, i)
			}
		})
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	count := map[int]int{}
	for _, status := range statuses {
		count[status]++
	}
	_, err := fmt.Fprintf(out, "%d succeeded, %d timed out on the GPU, %d timed out waiting for a buffer\n\n",
		count[http.StatusOK], count[http.StatusGatewayTimeout], count[http.StatusServiceUnavailable])
	return err
}

// query returns the parameters of request number n.
func query(n int) string {
	timeout, t := patience, noTrouble
	switch {
	case n%troubleEvery == troubleEvery/4:
		t = slowKernel
	case n%troubleEvery == troubleEvery*3/4:
		t = stalledHost
	case n%hurriedEvery == hurriedEvery-1:
		timeout = rand.N(4 * kernelTime)
	}
	return fmt.Sprintf("n=%d&timeout=%dns&trouble=%s", n, timeout, t)
}

// ask sends request number n. Anything but the right answer or a timeout is an error.
func ask(ctx context.Context, client *http.Client, url string, n int) (status int, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/sum?"+query(n), nil)
	if err != nil {
		return 0, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	body, err := io.ReadAll(resp.Body)
	if err := errors.Join(err, resp.Body.Close()); err != nil {
		return 0, err
	}
	status = resp.StatusCode
	timedOut := status == http.StatusGatewayTimeout || status == http.StatusServiceUnavailable
	if want := fmt.Sprintln(words * (uint64(n) + 1)); !timedOut && string(body) != want {
		return 0, fmt.Errorf("request %d: got %s with %q, want %q", n, resp.Status, body, want)
	}
	return status, nil
}
