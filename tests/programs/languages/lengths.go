// Calls with a long tail, as in the modes "busy" and "quiet" of deceivers.c, and used as that is.
package main

import (
	"bufio"
	"fmt"
	"math/rand"
	"os"
	"sort"
	"strconv"
	"time"
)

var sink, stepsPerMicrosecond int64 = 1, 1000

func work(ns int64) {
	value := sink
	for steps := stepsPerMicrosecond * ns / 1000; steps > 0; steps-- {
		value *= value | 3
	}
	sink = value
}

//go:noinline
func brief(ns int64) { work(ns) }

//go:noinline
func medium(ns int64) { work(ns) }

//go:noinline
func lengthy(ns int64) { work(ns) }

// One call in 50 is 20 times as long.
func withTail(ns int64) int64 {
	ns = ns*3/4 + rand.Int63n(ns/2)
	if rand.Intn(50) == 0 {
		return 20 * ns
	}
	return ns
}

func pauseForTest(input *bufio.Reader) {
	fmt.Println("ready 1")
	input.ReadString('\n')
}

func main() {
	input := bufio.NewReader(os.Stdin)
	milliseconds, _ := strconv.Atoi(os.Args[2])
	var lengths [3][]int

	start := time.Now()
	brief(10_000_000)
	stepsPerMicrosecond = 10_000_000_000 / time.Since(start).Nanoseconds()
	pauseForTest(input)
	for began := time.Now(); time.Since(began) < time.Duration(milliseconds)*time.Millisecond; {
		first, second, third := withTail(4000), withTail(15000), withTail(60000)
		times := [4]time.Duration{time.Since(began)}
		brief(first)
		times[1] = time.Since(began)
		medium(second)
		times[2] = time.Since(began)
		lengthy(third)
		times[3] = time.Since(began)
		for i := range lengths {
			lengths[i] = append(lengths[i], int(times[i+1]-times[i]))
		}
		if os.Args[1] == "quiet" {
			time.Sleep(5 * time.Millisecond)
		}
	}
	pauseForTest(input)
	for i, name := range []string{"main.brief", "main.medium", "main.lengthy"} {
		count := len(lengths[i])
		sort.Ints(lengths[i])
		fmt.Println(name, count)
		fmt.Println("ns_p50_"+name, lengths[i][count/2])
		fmt.Println("ns_p99_"+name, lengths[i][count*99/100])
	}
}
