package core

import (
	"log/slog"
	"os"
	"strconv"
	"strings"
)

// These are read for each context as it is first opened.
const (
	envBells = "CUEVENT_BELLS"
	// EnvHardwareQueues is the driver's own variable.
	EnvHardwareQueues = "CUDA_DEVICE_MAX_CONNECTIONS"
)

// bellsAllowed takes a setting that it cannot read for an attempt to switch them off, which is the safer way.
func bellsAllowed() bool {
	switch setting := os.Getenv(envBells); strings.ToLower(strings.Trim(setting, ` "'`+"\t\r\n")) {
	case "", "1", "on", "true", "yes":
		return true
	case "0", "off", "false", "no":
	default:
		slog.Warn("cuevent: "+envBells+" must be on or off, so it is taken as off", "value", setting)
	}
	return false
}

// hardwareQueues returns how many the streams of a context share. It assumes the worst of a setting that it cannot read.
func hardwareQueues() int {
	const byDefault, most = 8, 32
	setting := strings.TrimSpace(os.Getenv(EnvHardwareQueues))
	if setting == "" {
		return byDefault
	}
	n, _ := strconv.Atoi(setting)
	return min(max(n, 1), most)
}
