package outputs

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/profile/gpulog"
)

// realRuns are those of the stage "pages" of tests/bundle/run.sh, each with a check of its page that any GPU should pass.
var realRuns = []pageCase{
	{"hang", explainsARealHang},
	{"fault", explainsARealFault},
	{"slow", explainsARealSlowKernel},
	{"server", explainsARealServer},
}

// explainsARealRun checks the pages of the logs in testdata/h200. Those are what that stage wrote on an NVIDIA H200 with
// driver 580.178.04, less the GPU's UUID. If CUEVENT_TEST_PAGES names the folder "pages" of a new run of the stage, it also checks
// the logs there, and the pages that the programs wrote themselves.
func explainsARealRun(t *testing.T, b *browser) {
	for _, run := range realRuns {
		check := func(source string, page func(*testing.T) string) {
			t.Run(run.name+"/"+source, func(t *testing.T) {
				b := *b
				b.t = t
				b.do("open", fileURL(page(t)))
				run.run(t, &b)
			})
		}
		check("stored log", func(t *testing.T) string {
			return pageOfLog(t, gunzipped(t, filepath.Join("testdata", "h200", run.name+".jsonl.gz")))
		})
		if pages := os.Getenv("CUEVENT_TEST_PAGES"); pages != "" {
			folder, err := filepath.Abs(filepath.Join(pages, run.name))
			require.NoError(t, err)
			check("new log", func(t *testing.T) string { return pageOfLog(t, folder) })
			check("new page", func(*testing.T) string { return filepath.Join(folder, "timeline.html") })
		}
	}
}

func pageOfLog(t *testing.T, path string) string {
	r, err := gpulog.Read(path)
	require.NoError(t, err)
	return savedPage(t, r)
}

func gunzipped(t *testing.T, path string) string {
	return saved(t, "run.jsonl", func(w io.Writer) error {
		f, err := os.Open(path)
		require.NoError(t, err)
		defer f.Close()
		unzipped, err := gzip.NewReader(f)
		require.NoError(t, err)
		_, err = io.Copy(w, unzipped)
		return err
	})
}

// durationIn returns the time that the one group of pattern finds in text.
func durationIn(t *testing.T, text, pattern string) time.Duration {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, match, "%q is not in %q", pattern, text)
	d, err := time.ParseDuration(match[1])
	require.NoError(t, err)
	return d
}

// A layer of a graph spins, with two batches queued behind it. The process was killed some time after 300 ms.
func explainsARealHang(t *testing.T, b *browser) {
	inFlight := b.texts("#in-flight li")
	require.Len(t, inFlight, 5)
	assert.Regexp(t, `^batch \(running\) .* number=1 .*from demo_graph.go:\d+`, inFlight[0])
	assert.Regexp(t, `^attention \(running\) .*from demo_graph.go:\d+`, inFlight[1])
	assert.Regexp(t, `^spin \(running\) .* in attention`, inFlight[2])
	assert.Regexp(t, `^batch \(queued\) .* number=2`, inFlight[3])
	hungFor := durationIn(t, inFlight[1], `for (\S+)`)
	assert.InDelta(t, 900*time.Millisecond, hungFor, float64(600*time.Millisecond))
	assert.InEpsilon(t, hungFor, durationIn(t, b.text("#usage li"), `100% of ([\d.]+m?s)`), 0.05)

	b.do("click", "#in-flight li:nth-child(2) .lead")
	assert.Regexp(t, `^attention \(running\)\|.*\(\*server\)\.capture.* \(.*demo_graph.go:\d+\)`, b.details())
}

// A layer of a graph writes to a bad address, beside a stream that is busy.
func explainsARealFault(t *testing.T, b *browser) {
	assert.Contains(t, b.text("#suspects h2"), "CUDA_ERROR_ILLEGAL_ADDRESS")
	b.assertInSight("#suspects", "li:nth-child(-n+3)")
	suspects := b.text("#suspects li")
	assert.Regexp(t, `^attention \(failed\) was running [^|]*demo_graph.go:\d+\|bystander \(failed\) was running [^|]*\|batch \(failed\) was running`, suspects)
	assert.Contains(t, suspects, "|crash (suspect) in batch, which was running")
	assert.NotContains(t, suspects, "feed forward", "it had not begun")
	assert.Equal(t, "3 spans found", b.search("state=running"))
}

// Of 40 calls to a library, the 13th has kernels that are eight times as long, and the 27th sleeps for 40 ms first.
func explainsARealSlowKernel(t *testing.T, b *browser) {
	assert.Regexp(t, `^infer \S+ 4\d\.?\d*ms outside its kernels [^|]* request=27 [^|]*\|infer \S+ slow on the device [^|]* request=13 `, b.text("#slowest li"))

	b.do("click", "#slowest li:nth-child(2) .lead")
	kernels := b.text("#details .kernels li")
	assert.Regexp(t, `^flash_attention [^|]*\|gemm_fp16 [^|]*\|gather_rows [^|]*\|top_k [^|]*$`, kernels)
	assert.InEpsilon(t, 64*220*time.Microsecond, durationIn(t, kernels, `^flash_attention 49% .*?([\d.]+ms)`), 0.01)
}

// Of 2,000 requests, five give their batch a slow kernel, and five stall the host in it.
func explainsARealServer(t *testing.T, b *browser) {
	assert.Equal(t, "GPU 0|upload|slot 0|slot 1|slot 2|Host|request", b.text("#rows :is(.process, .row)"))
	slowest := b.text("#slowest li")
	assert.Regexp(t, `batch \S+ [5-9]\.?\d*ms outside its kernels`, slowest)
	assert.Regexp(t, `batch \S+ slow on the device`, slowest)
	assert.Equal(t, "5 spans found", b.search("name=increment outlier=device"))

	b.search("name=batch outlier=device")
	b.do("click", "#slowest li .lead")
	b.do("click", ".linked-from li:last-child .lead")
	assert.Regexp(t, `^request\|`, b.details())
	assert.Contains(t, b.text(".links-to li"), "slow on the device")
}
