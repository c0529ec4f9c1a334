package stress

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/cuevent/cuevent/internal/testutil/fixture"
)

// usage is the most that the process had in each quarter of a soak.
type usage [4]struct{ residentKiB, goKiB, threads int }

// watchUsage forces a collection four times a second until ctx ends.
func watchUsage(ctx context.Context) (u usage) {
	for start := time.Now(); ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		runtime.GC()
		quarter := &u[min(4*time.Since(start)/(*soakTime+1), 3)]
		quarter.residentKiB = max(quarter.residentKiB, fixture.ProcessStatus("VmRSS"))
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		quarter.goKiB = max(quarter.goKiB, int((m.Sys-m.HeapReleased)>>10))
		quarter.threads = max(quarter.threads, fixture.ProcessStatus("Threads"))
	}
	return u
}

func (u usage) String() string {
	var memory, ofGo, threads []int
	for _, quarter := range u {
		memory, threads = append(memory, quarter.residentKiB>>10), append(threads, quarter.threads)
		ofGo = append(ofGo, quarter.goKiB>>10)
	}
	return fmt.Sprintf("by quarter, %v MiB resident, %v MiB held by Go, and %v threads", memory, ofGo, threads)
}

// assertFlat leaves the first quarter for warming up.
func (u usage) assertFlat(t *testing.T) {
	assert.LessOrEqual(t, u[3].residentKiB, u[1].residentKiB*11/10, "memory grew")
	assert.LessOrEqual(t, u[3].threads, u[1].threads*11/10, "the number of threads grew")
}
