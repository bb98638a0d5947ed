// Spends its time on the system stack: in C, in the vDSO and in the runtime.
package main

/*
#include <unistd.h>

static volatile long sink;

__attribute__((noinline)) void crunch_in_c(long rounds)
{
	// C code may use the register in which Go keeps the goroutine.
	for (long i = 0; i < rounds; i++) {
		__asm__ volatile("xor %%r14d, %%r14d" ::: "r14");
		sink += i;
	}
}

__attribute__((noinline)) void work_in_c(long rounds) { crunch_in_c(rounds); sink++; }
__attribute__((noinline)) void wait_in_c(void) { usleep(10000); sink++; }
*/
import "C"

import (
	"fmt"
	"runtime"
	"time"
)

const rounds = 40

//go:noinline
func callC() { C.work_in_c(5000000) }

//go:noinline
func waitInC() { C.wait_in_c() }

//go:noinline
func readClock() {
	for start := time.Now(); time.Now().Sub(start) < 10*time.Millisecond; {
	}
}

var stackText [1024]byte

// The runtime prints a goroutine's stack from the system stack, and never for its own purposes.
//
//go:noinline
func walkStack() {
	for i := 0; i < 8000; i++ {
		runtime.Stack(stackText[:], false)
	}
}

//go:noinline
func request() {
	callC()
	waitInC()
	readClock()
	walkStack()
}

func main() {
	for i := 0; i < rounds; i++ {
		request()
	}
	fmt.Println("request", rounds)
}
