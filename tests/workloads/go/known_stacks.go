// Calls its functions only as GO_CALLS in tests/vm/test_runtimes.py says, for the given milliseconds. They have
// frames of every shape, and the runtime preempts them, grows their stacks and turns their faults into panics.
package main

import (
	"os"
	"runtime"
	"strconv"
	"time"
)

var (
	sink    int
	nowhere *int
)

//go:noinline
func leafWithoutFrame(count int) (sum int) {
	for i := 0; i < count; i++ {
		sum = sum*31 + i
	}
	return sum
}

//go:noinline
func leafWithFrame(index int) int {
	var table [8]int
	for i := range table {
		table[(i+index)&7] = i
	}
	return table[index&7]
}

//go:noinline
func smallFrame(index int) int {
	return leafWithoutFrame(8) + leafWithFrame(index)
}

//go:noinline
func largeFrame(index int) int {
	var table [80]int
	table[index&63] = smallFrame(index)
	return table[index&31]
}

//go:noinline
func readClock() int {
	return time.Now().Nanosecond()
}

//go:noinline
func fault() int {
	return *nowhere
}

//go:noinline
func rescue() {
	if recover() != nil {
		sink += leafWithoutFrame(100000)
	}
}

//go:noinline
func attempt() {
	defer rescue()
	sink += fault()
}

//go:noinline
func round() {
	for i := 0; i < 5000; i++ {
		sink += largeFrame(i)
	}
	sink += readClock()
	attempt()
}

func work() {
	for {
		round()
	}
}

func main() {
	ms, _ := strconv.Atoi(os.Args[1])
	runtime.GOMAXPROCS(1)
	go work()
	go work()
	time.Sleep(time.Duration(ms) * time.Millisecond)
}
