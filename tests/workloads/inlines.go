// Spins in two levels of inlined calls.
package main

import "time"

var counter int

func innermost(step int) {
	counter += step * step
}

func middle(step int) {
	innermost(step)
	innermost(step + counter)
}

//go:noinline
func outer() {
	for end := time.Now().Add(300 * time.Millisecond); time.Now().Before(end); {
		for i := 0; i < 100000; i++ {
			middle(i)
		}
	}
}

func main() {
	outer()
}
