// A goroutine that works and sleeps in C, on its thread's system stack.
package main

/*
#include "../workload.h"

NAMED static void work_in_c(void) { spin_us(200000); sleep_us(100000); }
*/
import "C"

//go:noinline
func callC() {
	C.work_in_c()
}

func main() {
	callC()
}
