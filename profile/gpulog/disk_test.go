package gpulog_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
	"github.com/cuevent/cuevent/profile"
)

var errDiskFull = errors.New("no space left on device")

func fullDisk(f *os.File, b []byte) (int, error) {
	n, _ := f.Write(b[:len(b)/2])
	return n, errDiskFull
}

// hangDisk has writes wait until the function that it returns is called.
func (r *rig) hangDisk() (release func()) {
	back := make(chan struct{})
	r.log.SetDisk(func(f *os.File, b []byte) (int, error) {
		<-back
		return f.Write(b)
	})
	return func() { close(back) }
}

func (r *rig) hostSpans(name string, n int) {
	for range n {
		r.p.StartHost(context.Background(), name).End()
	}
}

func TestAFullDiskCostsCountedRecordsAndOneLine(t *testing.T) {
	logged := fixture.CaptureLog(t)
	inBubble(t, func(t *testing.T, r *rig) {
		r.trace()
		r.hostSpans("before", 10)
		r.flush()
		r.log.SetDisk(fullDisk)
		r.span("across", ms, ms, 2*time.Second)
		for range 5 {
			r.hostSpans("during", 20)
			pass(200 * ms)
		}
		assert.Len(t, filesOf(t, r.dir), 1, "attempts leave no files")
		r.log.SetDisk((*os.File).Write)
		r.hostSpans("after", 10)
		pass(200 * ms)
		assert.Contains(t, inFlightOf(t, read(t, r.dir)), "across")
		r.flush()

		back := read(t, r.dir)
		assert.Equal(t, map[string]uint64{"before": 10, "across": 1, "after": 10}, countsOf(back))
		assert.Equal(t, profile.Losses{Undelivered: 102}, back.Losses(), "the spans, and two kernels")
		assert.Equal(t, back.Losses(), r.p.Losses())
		assert.Contains(t, scan(t, r.dir), `across, traced false: 1×2s k in "across"`, "it must not pass for a span that had one kernel")
		assert.Contains(t, tableOf(t, back), "a full or slow disk cost records: 2000-01-01 00:00:01")
		assert.NotContains(t, tableOf(t, back), "cut short")
		err := r.log.Close()
		assert.ErrorIs(t, err, errDiskFull)
		assert.ErrorContains(t, err, "102 records")
	})
	assert.Equal(t, 1, strings.Count(logged.String(), "\n"), logged)
	assert.Contains(t, logged.String(), errDiskFull.Error())
}

func TestAHungDiskHoldsNothingUpAndLosesOnlyWhatThereIsNoRoomFor(t *testing.T) {
	logged := fixture.CaptureLog(t)
	inBubble(t, func(t *testing.T, r *rig) {
		release, began := r.hangDisk(), time.Now()
		r.hostSpans("first", 1)
		assert.ErrorIs(t, r.p.Flush(r.Briefly()), context.DeadlineExceeded)
		r.flush()
		r.flush()
		assert.Equal(t, 2*time.Second+5*ms, time.Since(began), "only one Flush finds out")

		const records = 3000
		large := hostSpan("large", 0)
		large.Err = errors.New(strings.Repeat("x", 16<<10))
		for range records {
			r.log.Handle(t.Context(), large)
		}
		pass(time.Second)
		release()
		pass(200 * ms)
		back := read(t, r.dir)
		written, lost := countsOf(back)["large"], back.Losses().Undelivered
		assert.InDelta(t, 2000, written, 50, "32 MiB")
		assert.Equal(t, uint64(records), written+lost)
	})
	assert.Equal(t, 1, strings.Count(logged.String(), "\n"), logged)
}

func TestCloseGivesUpOnAHungDisk(t *testing.T) {
	fixture.CaptureLog(t)
	inBubble(t, func(t *testing.T, r *rig) {
		release := r.hangDisk()
		r.hostSpans("late", 3)
		require.NoError(t, r.p.Close())
		began := time.Now()
		assert.ErrorContains(t, r.log.Close(), "3 records have not been written")
		assert.Equal(t, 5*time.Second, time.Since(began))
		release()
		pass(0)
		assert.Equal(t, map[string]uint64{"late": 3}, countsOf(read(t, r.dir)))
	})
}

func TestADeletedFolderIsMadeAgain(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not delete an open file")
	}
	logged := fixture.CaptureLog(t)
	inBubble(t, func(t *testing.T, r *rig) {
		r.hostSpans("before", 7)
		r.flush()
		require.NoError(t, os.RemoveAll(r.dir))
		require.NoError(t, os.WriteFile(r.dir, nil, 0o600))
		r.hostSpans("blocked", 3)
		r.flush()
		require.NoError(t, os.Remove(r.dir))
		r.hostSpans("after", 5)
		r.flush()
		require.NoError(t, os.RemoveAll(r.dir))
		r.hostSpans("last", 2)
		r.flush()
		back := read(t, r.dir)
		assert.Equal(t, map[string]uint64{"last": 2}, countsOf(back))
		assert.Contains(t, tableOf(t, back), "deleted or were not given: 12 of")
		assert.Equal(t, uint64(3), r.p.Losses().Undelivered)
	})
	assert.Equal(t, 1, strings.Count(logged.String(), "\n"), logged)
}
