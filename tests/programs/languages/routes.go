// Usage: routes RATE. A web service whose handlers mostly wait, with its own clients, which ask
// each route RATE times a second. At the end of its input it prints each handler's median.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sort"
	"strconv"
	"sync"
	"time"
)

type link struct {
	next *link
	data [48]byte
}

var (
	cache, notes sync.Mutex
	index        *link
	lengths      = map[string][]int{}
)

//go:noinline
func callBackend() { time.Sleep(200 * time.Millisecond) }

//go:noinline
func slowHandler() { callBackend() }

//go:noinline
func lockHandler() {
	cache.Lock()
	time.Sleep(10 * time.Millisecond)
	cache.Unlock()
}

//go:noinline
func allocHandler() {
	var head *link
	for i := 0; i < 50000; i++ {
		head = &link{next: head}
	}
	index = head
}

func serve(address, name string, handler func(), gap time.Duration) {
	http.HandleFunc("/"+name, func(http.ResponseWriter, *http.Request) {
		start := time.Now()
		handler()
		length := int(time.Since(start))
		notes.Lock()
		lengths[name] = append(lengths[name], length)
		notes.Unlock()
	})
	for range time.Tick(gap) {
		go func() {
			if answer, err := http.Get("http://" + address + "/" + name); err == nil {
				answer.Body.Close()
			}
		}()
	}
}

func main() {
	rate, _ := strconv.Atoi(os.Args[1])
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	go http.Serve(listener, nil)
	for name, handler := range map[string]func(){
		"slowHandler": slowHandler, "lockHandler": lockHandler, "allocHandler": allocHandler} {
		go serve(listener.Addr().String(), name, handler, time.Second/time.Duration(rate))
	}
	fmt.Println("ready 1")
	io.Copy(io.Discard, os.Stdin)
	notes.Lock()
	for name, all := range lengths {
		sort.Ints(all)
		fmt.Println("ns_"+name, all[len(all)/2])
	}
}
