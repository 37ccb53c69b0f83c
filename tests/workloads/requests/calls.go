// As calls.cpp. Each call is in a new goroutine, whose stack grows and moves, and which changes threads.
package main

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"
)

//go:noinline
func recurse(depth int) int {
	var ballast [500]int
	ballast[depth] = depth
	if depth == 0 {
		time.Sleep(time.Millisecond)
		return 0
	}
	return recurse(depth-1) + ballast[depth/2]
}

func main() {
	count, _ := strconv.Atoi(os.Args[2])
	fmt.Println("ready")
	fmt.Scanln()
	for i := 0; i < count; i++ {
		var group sync.WaitGroup
		for j := 0; j < 3; j++ {
			group.Add(1)
			go func(depth int) {
				start := time.Now()
				recurse(depth)
				fmt.Println(time.Since(start).Nanoseconds())
				group.Done()
			}(i % 10)
		}
		group.Wait()
	}
}
