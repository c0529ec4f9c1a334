package outputs

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/internal/cuda"
	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/web"
)

// These are cases of TestPage, on hangs and faults.

// stuck returns the pages from before and after a fault, which comes while the device is in the second layer of
// a batch. Many spans are queued behind that, and another stream is busy too.
func stuck(t *testing.T, behind int, opts ...profile.Option) (hung, faulted string) {
	var pages [2]bytes.Buffer
	synctest.Test(t, func(t *testing.T) {
		fixture.CaptureLog(t)
		r, ctx := fixture.Sim(t), t.Context()
		p, rec := r.Profiler(opts...)
		model, other := r.Stream(driver.Name("model")), r.Stream(driver.Name("other"))
		run := func(s *driver.Stream, name string, length time.Duration) {
			time.Sleep(µs)
			defer p.Start(ctx, s, name).End()
			require.NoError(t, r.Sim.Kernel(s, name, length))
		}
		run(other, "bystander", time.Hour)
		time.Sleep(µs)
		batch := p.Start(ctx, model, "batch")
		run(model, "embed", 40*µs)
		run(model, "attention", time.Hour)
		batch.End()
		for range behind {
			run(model, "later", ms)
		}
		time.Sleep(5 * time.Second)
		require.NoError(t, web.WriteHTML(&pages[0], rec))
		r.Sim.Fault(cuda.ErrorIllegalAddress)
		time.Sleep(time.Second)
		require.NoError(t, web.WriteHTML(&pages[1], rec))
	})
	return fileURL(saved(t, "hung.html", copyOf(pages[0].Bytes()))), fileURL(saved(t, "faulted.html", copyOf(pages[1].Bytes())))
}

func listsSuspectsFirst(t *testing.T, b *browser) {
	_, faulted := stuck(t, 100, profile.Breadcrumbs())
	b.do("open", faulted)
	assert.Equal(t, "The fault's 3 suspects · CUDA_ERROR_ILLEGAL_ADDRESS", b.texts("#findings h2")[0])
	assert.Equal(t, "attention (failed)|bystander (failed)|batch (failed)", b.text("#suspects strong"), "the innermost of each stream are first")
	assert.Regexp(t, `^attention \(failed\) was running · GPU 0, model · from trouble_test\.go:\d+$`, b.texts("#suspects li")[0])
	assert.Equal(t, "Not listed: 100 spans that had ended or not begun.", b.text("#suspects p"))
	for query, want := range map[string]string{"running": "3 spans", "state=queued": "100 spans", "state=failed": "103 spans"} {
		assert.Equal(t, want+" found", b.search(query), query)
	}

	// The recorder keeps the culprit although thousands of failures push it out of the last records.
	var r recording
	fail := func(rec profile.Record, state profile.State) profile.Record {
		rec.Start, rec.Duration, rec.State, rec.Err = rec.Queued, 0, state, fmt.Errorf("stream: %w", driver.ErrDeviceFault)
		return r.add(rec)
	}
	batch := fail(span("model", "batch", 0, 0), profile.StateRunning)
	layer := span("model", "layer", 0, 0) // as in a graph, it was queued with its batch
	layer.Parent = batch.ID
	layer = fail(layer, profile.StateRunning)
	for i := range time.Duration(3000) {
		later := fail(span("model", "layer", ms+i*µs, 0), profile.StateQueued)
		if i < 100 {
			fail(kernel(later, "model", "innocent", ms+i*µs, 0), profile.StateUnknown)
		}
	}
	fail(kernel(layer, "model", "culprit", 0, 0), profile.StateUnknown)
	for _, limit := range []int{1000, len(r)} {
		b.show(recorderOf(limit, r...))
		assert.Equal(t, "layer (failed)|batch (failed)|culprit (suspect)|innocent (suspect)", b.text("#suspects li:nth-child(-n+4) strong"))
		b.assertInSight("#suspects ul", "li:nth-child(-n+3)")
	}
	assert.Equal(t, "innocent (suspect) in layer, which had not begun · GPU 0, model", b.texts("#suspects li")[3])
	b.do("click", "#suspects li:last-child .lead")
	assert.Len(t, b.texts("#suspects li"), 103, "the rest are a click away")
	for lane, want := range []string{"batch (failed)", "layer (failed)", "culprit (suspect)"} {
		x, y := b.point("model", lane, 0.01/1.02)
		b.do("move", x, y)
		assert.Equal(t, want, b.text("#tooltip strong"), "crosses of one moment do not hide those that were running")
	}
}

func saysThatStatesAreNotKnown(t *testing.T, b *browser) {
	_, faulted := stuck(t, 100)
	b.do("open", faulted)
	assert.Equal(t, "How far 103 GPU spans had got is not known. profile.Breadcrumbs() records that.", b.text("#suspects p"))
	assert.Equal(t, "bystander (failed) state not known · GPU 0, other|batch (failed) state not known · GPU 0, model|attention (failed) state not known · GPU 0, model",
		b.text("#suspects li:nth-child(-n+3)"))
	assert.Equal(t, "0 spans found", b.search("running"))

	queued := span("model", "batch", 0, 0)
	queued.State, queued.Err = profile.StateQueued, driver.ErrDeviceFault
	refused := failedAtItsEnd(call("request", 0, ms))
	refused.State, refused.Err = profile.StateUnknown, errors.New("refused")
	b.show(recorderOf(3, queued, refused, refused))
	assert.Contains(t, b.text("#suspects p"), "No GPU span was running, so the cause may be work that has no span.")
	assert.Equal(t, "request (failed) ×2 refused", b.text("#failed li"), "it is no suspect")
}

func explainsAHang(t *testing.T, b *browser) {
	hung, _ := stuck(t, 1)
	b.do("open", hung)
	assert.Equal(t, "The option profile.Stacks() records where each span was started.", b.text("#in-flight p"))
	assert.Regexp(t, `^GPU 0 in spans 100% of 5s `, b.texts("#usage li")[0])
	assert.Greater(t, b.columns("body", "--busy"), 700, "the chart has the running spans too")
	b.do("click", "#slowest .lead")
	assert.Contains(t, b.details(), "|from|needs profile.Stacks()|")

	hung, _ = stuck(t, 1, profile.Stacks())
	b.do("open", hung)
	assert.Empty(t, b.texts("#in-flight p"))
	assert.Regexp(t, `attention \(running\) for 5s · age 5s · GPU 0, model · from trouble_test\.go:\d+`, b.text("#in-flight li"))
	b.do("click", "#slowest .lead")
	assert.Regexp(t, `^embed\|duration\|.*\|from\|\S+outputs\.stuck\S* \(.*trouble_test\.go:\d+\)\|`, b.details())

	unended := span("model", "batch", ms, time.Second)
	unended.State = profile.StateRunning
	b.show(recorderOf(1, unended))
	assert.Contains(t, b.text("#usage li"), "not known for 100% of the time. A running span has not been ended.")
}
