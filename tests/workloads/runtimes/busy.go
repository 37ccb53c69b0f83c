// Goroutines that allocate, recurse, read the clock and talk, for as many milliseconds as the argument says.
package main

import (
	"fmt"
	"os"
	"sort"
	"strconv"
	"time"
)

//go:noinline
func fibonacci(n int) int {
	if n < 2 {
		return n
	}
	return fibonacci(n-1) + fibonacci(n-2)
}

//go:noinline
func work(end time.Time, results chan<- int) {
	total := 0
	for time.Now().Before(end) {
		words := map[string][]byte{}
		for i := 0; i < 500; i++ {
			words[fmt.Sprint(i*7919, time.Now().Nanosecond())] = make([]byte, 200)
		}
		var keys []string
		for key := range words {
			keys = append(keys, key)
		}
		sort.Strings(keys)
		total += len(keys) + fibonacci(20)
	}
	results <- total
}

func main() {
	milliseconds, _ := strconv.Atoi(os.Args[1])
	end := time.Now().Add(time.Duration(milliseconds) * time.Millisecond)
	results := make(chan int)
	go work(end, results)
	go work(end, results)
	fmt.Println(<-results + <-results)
}
