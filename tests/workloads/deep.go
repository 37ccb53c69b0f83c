// Spins under about 800 KB of stack.
package main

import "time"

//go:noinline
func descend(depth int, room [100]int) int {
	if depth > 0 {
		return descend(depth-1, room) + room[depth%100]
	}
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		for i := 0; i < 1000000; i++ {
			room[i%100]++
		}
	}
	return room[0]
}

func main() {
	descend(1000, [100]int{})
}
