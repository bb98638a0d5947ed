// Runs tally.go as a plugin, whose path is in TALLY_PLUGIN.
package main

import (
	"plugin"
	"syscall"
)

func main() {
	path, _ := syscall.Getenv("TALLY_PLUGIN")
	loaded, err := plugin.Open(path)
	if err != nil {
		panic(err)
	}
	run, err := loaded.Lookup("Run")
	if err != nil {
		panic(err)
	}
	run.(func())()
}
