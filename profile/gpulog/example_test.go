package gpulog_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/cuevent/cuevent/profile"
	"github.com/cuevent/cuevent/profile/gpulog"
)

func Example() {
	dir, err := os.MkdirTemp("", "gpu")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	log, err := gpulog.Create(dir, gpulog.MaxBytes(64<<20))
	if err != nil {
		panic(err)
	}
	p := profile.New(profile.To(log))
	p.StartHost(context.Background(), "request", slog.String("user", "bob")).Fail(context.DeadlineExceeded)
	if err := p.Close(); err != nil {
		panic(err)
	}
	if err := log.Close(); err != nil {
		panic(err)
	}

	// Later, in any process:
	rec, err := gpulog.Read(dir)
	if err != nil {
		panic(err)
	}
	for _, r := range rec.Records() {
		fmt.Println(r.Name, r.Attrs, r.Err)
	}
	// Output: request [user=bob] context deadline exceeded
}
