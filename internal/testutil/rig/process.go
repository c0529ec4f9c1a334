package rig

import (
	"os"
	"regexp"
	"strconv"
)

// ProcessStatus returns a number from Linux's description of this process, such as
// Threads or VmRSS, or 0 if there is none.
func ProcessStatus(field string) int {
	text, _ := os.ReadFile("/proc/self/status")
	match := regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(text)
	if match == nil {
		return 0
	}
	n, _ := strconv.Atoi(string(match[1]))
	return n
}
