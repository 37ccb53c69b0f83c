// A goroutine that calls C, which calls back into Go, which grows its stack and works in C again.
package main

/*
#include "../workload.h"

void backInGo(void);

NAMED static void outer_c(void) { backInGo(); STAY_ON_STACK(); }
NAMED static void inner_c(void) { spin_us(200000); sleep_us(100000); }
*/
import "C"

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		C.inner_c()
		return 0
	}
	return descend(depth-1) + 1
}

//export backInGo
func backInGo() {
	descend(500)
}

//go:noinline
func callC() {
	C.outer_c()
}

func main() {
	callC()
}
