// Goroutines that grow their stacks, change threads and panic inside traced calls.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

var serveNs, leafCalls int64

//go:noinline
func grow(depth int) int {
	var ballast [64]int
	ballast[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + ballast[depth%64]
}

//go:noinline
func leaf(size int) {
	atomic.AddInt64(&leafCalls, 1)
	runtime.Gosched()
	time.Sleep(time.Duration(size) * time.Millisecond)
}

//go:noinline
func serve() int {
	start := time.Now()
	leaf(3)
	sum := grow(200)
	leaf(5)
	atomic.AddInt64(&serveNs, int64(time.Since(start)))
	return sum
}

//go:noinline
func fail() {
	panic("on purpose")
}

//go:noinline
func guarded() (recovered int) {
	defer func() {
		if recover() != nil {
			recovered = 1
		}
	}()
	fail()
	return 0
}

func main() {
	var group sync.WaitGroup
	var sum int64
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for j := 0; j < 10; j++ {
				atomic.AddInt64(&sum, int64(serve()+guarded()))
			}
		}()
	}
	group.Wait()
	fmt.Println("sum", sum)
	fmt.Println("leaf", leafCalls)
	fmt.Println("ns_serve", serveNs)
}
