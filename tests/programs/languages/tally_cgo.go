// C code for tally.go. With it the C linker makes the file, and Go's code no longer comes first.
package main

// __attribute__((noipa, weak)) long triple(long amount) { return 3 * amount; }
import "C"

func init() {
	adjust = func(amount int64) int64 { return int64(C.triple(C.long(amount))) }
}

//export run_tally
func run_tally() {
	Run()
}
