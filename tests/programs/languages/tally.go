// Go code that counts its own calls. It builds as a program, a plugin or a library.
// It imports little, because every way of building it compiles the imports again.
package main

import (
	"sync/atomic"
	"syscall"
)

var orderCalls, descendCalls, weighCalls, weighSum int64

// A build with C code replaces this.
var adjust = func(amount int64) int64 { return amount }

// Its frames outgrow a new goroutine's stack, which the runtime then moves.
//
//go:noinline
func descend(levels int) int {
	var ballast [100]int
	atomic.AddInt64(&descendCalls, 1)
	ballast[levels] = levels
	if levels == 0 {
		return 0
	}
	return descend(levels-1) + ballast[levels/2]
}

//go:noinline
func weigh(amount int64) {
	atomic.AddInt64(&weighCalls, 1)
	atomic.AddInt64(&weighSum, amount)
}

//go:noinline
func order(number int) {
	atomic.AddInt64(&orderCalls, 1)
	weigh(adjust(int64(number)))
	descend(30 + number)
	weigh(1000)
}

func decimal(value int64) string {
	digit := string(rune('0' + value%10))
	if value < 10 {
		return digit
	}
	return decimal(value/10) + digit
}

func say(line string) {
	syscall.Write(1, []byte(line+"\n"))
}

// Run waits for its input to close, does the work, and prints the counts.
func Run() {
	const goroutines = 12
	done := make(chan bool)

	say("ready 1")
	syscall.Read(0, make([]byte, 1))
	for i := 0; i < goroutines; i++ {
		go func(number int) {
			order(number)
			done <- true
		}(i)
	}
	for i := 0; i < goroutines; i++ {
		<-done
	}
	say("order " + decimal(orderCalls))
	say("descend " + decimal(descendCalls))
	say("weigh " + decimal(weighCalls))
	say("weigh_sum " + decimal(weighSum))
}

func main() {
	Run()
}
