package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/testtool"
)

func TestDiffOfTwoLogs(t *testing.T) {
	old := usual.with(time.Millisecond, 1).writeTo(t, testtool.Dir(t))
	equal := usual.with(time.Millisecond+1, 1).writeTo(t, testtool.Dir(t))
	slower := usual.with(1200*time.Microsecond, 1).writeTo(t, testtool.Dir(t))
	larger := usual.with(time.Millisecond, 4).writeTo(t, testtool.Dir(t))
	for _, c := range []struct {
		log, flags     string
		code           int
		stdout, stderr string
	}{
		{equal, "-fail-over 0%", 0, `No change in the time of 1 span and 1 kernel\.`, `^$`},
		{slower, "-by batch", 0, `(?s)\+20\.0% .* bert \[host batch=8\].* length +gemm.* bert \[host batch=1\]`, `^$`},
		{slower, "-by batch -fail-over 10%", 1, `Changed: 2 of 2 spans`, `(?s)over 10% slower.*bert \[host batch=8\]: its mean is up by at least 16`},
		{slower, "-by batch -fail-over 19%", 0, `Changed: 2 of 2 spans`, `^$`},
		{slower, "-by batch -fail-over 19% -noise 0.1% -name x -name ^b", 1, `differ by 0\.1%`, `over 19% slower`},
		{larger, "-fail-over 10%", 1, `length +gemm`, `bert`},
		{larger, "-fail-over 10% -by batch,batch", 0, `(?s)Only in the old log.*batch=1.*No change`, `^$`},
		{slower, "-fail-over 10% -name gemm", 2, `^$`, `matches no span; .* has bert`},
		{slower, "-by size", 2, `^$`, `no span has the attribute "size"; there are batch`},
	} {
		code, stdout, stderr := invoke(append([]string{"diff", old, c.log}, strings.Fields(c.flags)...)...)
		assert.Equal(t, c.code, code, c.flags)
		assert.Regexp(t, c.stdout, stdout, c.flags)
		assert.Regexp(t, c.stderr, stderr, c.flags)
	}
	assert.Equal(t, 2, run([]string{"diff", old, equal}, fullDisk{}, new(strings.Builder)))
}

func TestAGateWithNothingToJudgeByDoesNotPass(t *testing.T) {
	small, large := usual.writeTo(t, testtool.Dir(t)), usual.with(time.Second, 4).writeTo(t, testtool.Dir(t))
	code, stdout, stderr := invoke("diff", "-by", "batch", "-fail-over", "10", small, large)
	assert.Equal(t, 2, code)
	assert.Contains(t, stdout, "Nothing could be compared.")
	assert.Contains(t, stderr, "nothing to judge by")
}

func TestWhatALogLacksIsSaid(t *testing.T) {
	whole, cut := usual.writeTo(t, testtool.Dir(t)), onlyLogIn(t, usual.writeTo(t, testtool.Dir(t)))
	content := must(os.ReadFile(cut))
	require.NoError(t, os.WriteFile(cut, content[:len(content)-5], 0o600))

	code, stdout, _ := invoke("diff", whole, cut)
	assert.Equal(t, 0, code)
	assert.Contains(t, stdout, "In the new log, lines that were cut short")
	assert.NotContains(t, stdout, "In the old log")

	code, _, stderr := invoke("view", cut, "-o", filepath.Join(testtool.Dir(t), "gpu.pprof"))
	assert.Equal(t, 0, code)
	assert.Contains(t, stderr, "lines that were cut short")
}
