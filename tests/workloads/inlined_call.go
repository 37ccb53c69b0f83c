// Spends its time in a function that is called from an inlined one.
package main

var total uint64

//go:noinline
func burn(count uint64) (hash uint64) {
	for ; count > 0; count-- {
		hash = hash*31 + count
	}
	return
}

func inlined(count uint64) {
	total += burn(count)
}

//go:noinline
func outer() {
	for round := 0; round < 50; round++ {
		inlined(2000000)
	}
}

func main() {
	outer()
}
