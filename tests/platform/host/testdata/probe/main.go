// Command probe prints what it finds of its process, one "name: value" to a line. Its first
// argument is "load", for what needs no /proc, or "all".
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ebitengine/purego"

	"github.com/cuevent/cuevent/driver"
	"github.com/cuevent/cuevent/loader"
)

func show(name string, values ...any) { fmt.Print(name, ": ", fmt.Sprintln(values...)) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	switch os.Args[1] {
	case "child":
		fmt.Print(os.Getenv("SET"), os.Getenv("UNSET"))
	case "load":
		check(os.Setenv("CUDA_CACHE_PATH", "own"))
		load()
	case "all":
		show("args", fmt.Sprintf("%q", os.Args[1:]))
		show("environment", fmt.Sprintf("%q", os.Getenv("UNSET")))
		show("executable", must(os.Executable()))
		show("files", openFiles())
		check(errors.Join(os.Setenv("SET", "set"), os.Unsetenv("UNSET")))
		load()
		child()
		signals()
		lookUp()
		profile()
		allThreads()
		setuid()
	}
}

// haveGlibc is the recipe in docs/deploy.md.
func haveGlibc(loadErr error) bool {
	var failure *loader.Error
	return !errors.As(loadErr, &failure) || failure.Attempts[0].Cause != "no-glibc"
}

func load() {
	show("setgid", os.Getgid() != os.Getegid())
	d, err := driver.Load()
	show("version", d.Version())
	show("unavailable", errors.Is(err, driver.ErrUnavailable))
	show("error", err)
	show("glibc", haveGlibc(err))
	if haveGlibc(err) {
		var getenv func(string) string
		purego.RegisterLibFunc(&getenv, purego.RTLD_DEFAULT, "getenv")
		for _, name := range []string{"SET", "UNSET", "CUDA_INJECTION64_PATH", "CUDA_LOG_FILE", "CUDA_CACHE_PATH", "CUDA_VISIBLE_DEVICES"} {
			show("C "+name, getenv(name))
		}
	}
}

// openFiles returns the names of the files that were open before main, other than the runtime's.
func openFiles() (names []string) {
	for fd := 3; fd < 16; fd++ {
		if name, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd)); err == nil && !strings.Contains(name, "cgroup") {
			names = append(names, name)
		}
	}
	return names
}

func child() {
	args := append(strings.Fields(os.Getenv("CUEVENT_TEST_EXEC")), must(os.Executable()), "child")
	show("child", string(must(exec.Command(args[0], args[1:]...).Output())))
}

func signals() {
	c := make(chan os.Signal, 1)
	signal.Notify(c, syscall.SIGUSR1)
	check(syscall.Kill(os.Getpid(), syscall.SIGUSR1))
	show("signal", <-c)
	defer func() { show("fault", recover()) }()
	show("fault", *nowhere)
}

var nowhere *int

// lookUp asks a name server of its own, which gives one address for any name.
func lookUp() {
	server := must(net.ListenPacket("udp4", "127.0.0.1:0"))
	go func() {
		for {
			query := make([]byte, 512)
			_, from, err := server.ReadFrom(query)
			check(err)
			reply := query[:12+bytes.IndexByte(query[12:], 0)+5] // the header and the question
			copy(reply[2:], []byte{0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0})
			must(server.WriteTo(append(reply, 0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 192, 0, 2, 7), from))
		}
	}()
	net.DefaultResolver.Dial = func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp4", server.LocalAddr().String())
	}
	show("address", must(net.DefaultResolver.LookupIP(context.Background(), "ip4", "gpu.example.")))
}

func profile() {
	var out bytes.Buffer
	check(pprof.StartCPUProfile(&out))
	var group sync.WaitGroup
	for range 4 {
		group.Go(spin)
	}
	group.Wait()
	pprof.StopCPUProfile()
	show("profile", fmt.Sprintf("%x", out.Bytes()))
}

// spin uses 50 ms of a thread's own time.
func spin() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	used := func() time.Duration {
		var usage syscall.Rusage
		check(syscall.Getrusage(syscall.RUSAGE_THREAD, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for start := used(); used()-start < 50*time.Millisecond; {
		for i := 0; i < 1e5; i++ {
		}
	}
}

// allThreads shows whether syscall.AllThreadsSyscall works, which docs/deploy.md states for each build.
func allThreads() {
	_, _, errno := syscall.AllThreadsSyscall(syscall.SYS_GETPID, 0, 0, 0)
	show("all threads", errno)
}

// setuid makes every call that has a hook, and shows what a thread from before them sees.
func setuid() {
	uid, gid := must(strconv.Atoi(os.Getenv("NEW_UID"))), os.Getgid()
	step := make(chan int)
	go func() {
		runtime.LockOSThread()
		step <- 0
		<-step
		step <- os.Getuid()
	}()
	<-step
	if os.Geteuid() == 0 {
		check(syscall.Setgroups(nil))
	}
	check(errors.Join(syscall.Setegid(gid), syscall.Setregid(gid, gid), syscall.Setresgid(gid, gid, gid), syscall.Setgid(gid),
		syscall.Setuid(uid), syscall.Seteuid(uid), syscall.Setreuid(uid, uid), syscall.Setresuid(uid, uid, uid)))
	step <- 0
	show("uid", os.Getuid(), <-step)
}
