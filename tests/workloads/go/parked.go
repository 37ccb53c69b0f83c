// Parks goroutines for every reason, and prints Go's own dump of them once they have all settled.
// Usage: parked [CROWD [SPINS]]. The crowd waits for work. With SPINS, it then times that much work and exits.
package main

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"time"
)

var (
	mutex  sync.Mutex
	shared sync.RWMutex
	never  = make(chan int)
)

func lockLedger() { mutex.Lock() }
func readLedger() { shared.RLock() }
func sendOrder()  { make(chan int) <- 1 }
func takeOrder()  { <-never }
func doze()       { time.Sleep(time.Hour) }
func forever()    { select {} }

func either() {
	select {
	case <-never:
	case <-make(chan int):
	}
}

func awaitChange() {
	condition := sync.NewCond(new(sync.Mutex))
	condition.L.Lock()
	condition.Wait()
}

func awaitGroup() {
	var group sync.WaitGroup
	group.Add(1)
	group.Wait()
}

// Its frames fill more than one of the reader's windows.
//
//go:noinline
func descend(depth int) byte {
	var padding [600]byte
	if depth == 0 {
		takeOrder()
		return 0
	}
	padding[depth] = descend(depth - 1)
	return padding[depth/2]
}

func useNetwork() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	client, _ := net.Dial("tcp", listener.Addr().String())
	server, _ := listener.Accept()
	defer server.Close()
	go listener.Accept()
	go client.Read(make([]byte, 1))
	for block := make([]byte, 1<<20); ; {
		client.Write(block)
	}
}

func dump() string {
	buffer := make([]byte, 1<<20)
	return string(buffer[:runtime.Stack(buffer, true)])
}

func argument(index int) (value int) {
	if index < len(os.Args) {
		value, _ = strconv.Atoi(os.Args[index])
	}
	return value
}

// Two goroutines hand a number back and forth, so that the scheduler is as busy as it can be.
func spin(count int) {
	there, back := make(chan int), make(chan int)
	go func() {
		for number := range there {
			back <- number
		}
	}()
	start := time.Now()
	for i := 0; i < count; i++ {
		there <- i
		<-back
	}
	fmt.Printf("{\"total\": %f}\n", time.Since(start).Seconds())
}

func main() {
	mutex.Lock()
	shared.Lock()
	for i := 0; i < 50; i++ {
		go lockLedger()
	}
	for _, park := range []func(){readLedger, sendOrder, takeOrder, doze, forever, either, awaitChange,
		awaitGroup, useNetwork} {
		go park()
	}
	go descend(40)
	unsettled := regexp.MustCompile(`\[(runnable|syscall)`)
	text := ""
	for earlier := "none"; text != earlier || unsettled.MatchString(text); {
		time.Sleep(100 * time.Millisecond)
		earlier, text = text, regexp.MustCompile(`(?s)^.*?\n\n`).ReplaceAllString(dump(), "")
	}
	for i := argument(1); i > 0; i-- {
		go takeOrder()
	}
	if argument(2) > 0 {
		spin(argument(2))
		return
	}
	fmt.Println(strconv.Quote(text))
	<-never
}
