package sleep

import (
	"runtime"
	"time"
)

// Until waits for a condition that is nearly always true at once, or about to be. It first
// yields, and then sleeps, which it tells done. It polls, where a channel could not be closed
// from outside a synctest bubble, and would cost the hot paths that make the condition true.
func Until(done func(sleeping bool) bool) {
	const yields, firstPause, longestPause = 1000, 50 * time.Microsecond, 2 * time.Millisecond
	for range yields {
		if done(false) {
			return
		}
		runtime.Gosched()
	}
	for pause := firstPause; !done(true); pause = min(2*pause, longestPause) {
		time.Sleep(pause)
	}
}
