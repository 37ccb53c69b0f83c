// An HTTP server in which /report sleeps, and /stall for longer. It prints its port.
package main

import (
	"fmt"
	"net"
	"net/http"
	"time"
)

//go:noinline
func backOff() {
	time.Sleep(150 * time.Millisecond)
}

func main() {
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	http.Serve(listener, http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/report" {
			backOff()
		}
		for i := 0; i < 5 && request.URL.Path == "/stall"; i++ {
			backOff()
		}
		fmt.Fprint(reply, "end")
	}))
}
