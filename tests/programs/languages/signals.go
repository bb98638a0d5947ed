// Takes signals in Go code and in C code, and starts children. With an argument it instead keeps
// the runtime's handler busy, as Go's own profiler does.
package main

/*
#include <signal.h>

__attribute__((noinline)) int raise_in_c(void) { return raise(SIGUSR1) + 1; }
*/
import "C"

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"syscall"
	"time"
)

const rounds = 20

func init() { runtime.LockOSThread() }

//go:noinline
func signalInGo(number syscall.Signal) {
	syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), number)
}

//go:noinline
func signalInC() { C.raise_in_c() }

//go:noinline
func spawn() {
	if exec.Command("/bin/true").Run() != nil {
		os.Exit(1)
	}
}

//go:noinline
func request() {
	for i := 0; i < rounds; i++ {
		signalInGo(syscall.SIGUSR1)
		signalInC()
	}
	// These come last, so that no SIGCHLD falls among the other signals.
	for i := 0; i < rounds; i++ {
		spawn()
	}
}

func main() {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR1)
	if len(os.Args) > 1 {
		pprof.StartCPUProfile(io.Discard)
		for start := time.Now(); time.Since(start) < time.Second; {
			signalInGo(syscall.SIGPROF)
		}
		return
	}
	request()
	fmt.Println("rounds", rounds)
}
