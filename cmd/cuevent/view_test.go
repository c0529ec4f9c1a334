package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	pprof "github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

// viewed returns what "cuevent view -o" writes under a name.
func viewed(t *testing.T, name string, logs ...string) []byte {
	t.Helper()
	out := filepath.Join(testtool.Dir(t), "new folder", name)
	code, stdout, stderr := invoke(append([]string{"view", "-o", out}, logs...)...)
	require.Equal(t, 0, code, stderr)
	assert.Empty(t, stdout+stderr)
	if runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), must(os.Stat(out)).Mode())
	}
	return must(os.ReadFile(out))
}

// twoWorkers returns a log of two processes, which began 5 s apart.
func twoWorkers(t *testing.T) string {
	later := usual
	later.start = later.start.Add(5 * time.Second)
	return later.writeTo(t, usual.writeTo(t, testtool.Dir(t)))
}

func TestViewWritesTheFormatOfTheExtension(t *testing.T) {
	log := usual.writeTo(t, testtool.Dir(t))
	assert.Regexp(t, `(?i)^<!doctype html>`, string(viewed(t, "page.HTM", log)))
	assert.Regexp(t, `200 +0 .* bert`, string(viewed(t, "table.txt", log)))
}

func TestProcessesShareATimeLineInTheTrace(t *testing.T) {
	var trace struct {
		BaseTimeNanoseconds int64
		TraceEvents         []struct {
			Name, Ph string
			Pid      int
			Ts       float64
		}
	}
	require.NoError(t, json.Unmarshal(viewed(t, "trace.json", twoWorkers(t)), &trace))
	first := map[int]time.Duration{}
	for _, e := range trace.TraceEvents {
		at := time.Unix(0, trace.BaseTimeNanoseconds+int64(e.Ts*1000)).Sub(usual.start)
		if earliest, seen := first[e.Pid]; e.Name == "bert" && e.Ph == "X" && (!seen || at < earliest) {
			first[e.Pid] = at
		}
	}
	assert.ElementsMatch(t, []time.Duration{0, 5 * time.Second}, slices.Collect(maps.Values(first)))
}

// gemmOf returns the GPU time of the kernel "gemm" in a profile, and how many processes it ran in.
func gemmOf(t *testing.T, content []byte) (total time.Duration, processes int) {
	t.Helper()
	p, err := pprof.Parse(bytes.NewReader(content))
	require.NoError(t, err)
	seen := map[string]bool{}
	for _, s := range p.Sample {
		if s.Location[0].Line[0].Function.Name == "gemm" {
			total += time.Duration(s.Value[must(p.SampleIndexByName("gpu"))])
			seen[strings.Join(s.Label["process"], "")] = true
		}
	}
	return total, len(seen)
}

func TestTheProfileHasEveryKernelOfEachProcess(t *testing.T) {
	total, processes := gemmOf(t, viewed(t, "gpu.pb.gz", twoWorkers(t)))
	assert.InEpsilon(t, 2*deploymentCalls*usual.gemm, total, 0.002)
	assert.Equal(t, 2, processes)
}

func TestViewNeverOverwritesALog(t *testing.T) {
	dir := usual.writeTo(t, testtool.Dir(t))
	log, alias := onlyLogIn(t, dir), filepath.Join(testtool.Dir(t), "log.json")
	content := must(os.ReadFile(log))
	require.NoError(t, os.Link(log, alias))
	for _, path := range []string{dir, log, alias} {
		code, _, stderr := invoke("view", path, "-o", alias)
		assert.Equal(t, 2, code)
		assert.Contains(t, stderr, "it is one of the logs")
	}
	assert.Equal(t, content, must(os.ReadFile(alias)))
}

func TestViewServesThePageToItsUserAlone(t *testing.T) {
	recorder := must(loadLogs([]string{usual.writeTo(t, testtool.Dir(t))}, nil))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, interrupt := context.WithCancel(t.Context())
	printed, stdout := io.Pipe()
	served := make(chan error)
	go func() { served <- servePage(ctx, listener, recorder, stdout) }()
	address := regexp.MustCompile(`http://\S+`).FindString(must(bufio.NewReader(printed).ReadString('\n')))

	get := func(url, host string) (status int, body []byte) {
		req := must(http.NewRequest(http.MethodGet, url, nil))
		req.Host, req.Close = host, true
		resp, err := http.DefaultClient.Do(req)
		require.NoError(t, err)
		defer resp.Body.Close()
		return resp.StatusCode, must(io.ReadAll(resp.Body))
	}
	for host, want := range map[string]int{"": 200, "LocalHost:9": 200, "[::1]:9": 200, "example.com": 403, "localhost.example.com:80": 403} {
		status, _ := get(address, host)
		assert.Equal(t, want, status, host)
	}
	status, body := get("http://"+listener.Addr().String()+"/table.txt", "")
	assert.Equal(t, 404, status)
	assert.Contains(t, string(body), "whole address")

	_, body = get(address+"gpu.pprof", "")
	total, _ := gemmOf(t, body)
	assert.InEpsilon(t, deploymentCalls*usual.gemm, total, 0.002)

	_, port, _ := net.SplitHostPort(listener.Addr().String())
	code, _, stderr := invoke("view", "-port", port, testtool.Dir(t))
	assert.Equal(t, 1, code)
	assert.Contains(t, stderr, "127.0.0.1:"+port)

	interrupt()
	assert.NoError(t, <-served)
}
