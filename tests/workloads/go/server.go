// An HTTP server with a pool of workers and tickers. It prints its address. Another one serves as its upstream.
// Usage: server healthy|mutex|channel, or server upstream URL. All but the first plant a cause.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	workers = 8
	delay   = 200 * time.Millisecond
)

var mode = os.Args[1]

type inventory struct {
	mutex sync.Mutex
	stock map[string]int
}

func (i *inventory) reserve(item string) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	i.stock[item]--
	if mode == "mutex" {
		auditStock()
	}
}

func auditStock() { time.Sleep(delay) }

type shop struct {
	inventory inventory
	receipts  chan string
	prices    string
	client    *http.Client
}

func (s *shop) fetchPrice() {
	if response, err := s.client.Get(s.prices); err == nil {
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

func (s *shop) queueReceipt(item string) { s.receipts <- item }

func (s *shop) checkout(w http.ResponseWriter, r *http.Request) {
	s.inventory.reserve(r.URL.Path)
	if mode == "upstream" {
		s.fetchPrice()
	}
	s.queueReceipt(r.URL.Path)
	fmt.Fprintln(w, "thank you")
}

func printReceipt() {
	if mode == "channel" {
		time.Sleep(delay)
	}
}

func (s *shop) receiptWorker() {
	for range s.receipts {
		printReceipt()
	}
}

func expireCarts() {
	ticker := time.NewTicker(100 * time.Millisecond)
	for {
		select {
		case <-ticker.C:
		case <-make(chan bool):
		}
	}
}

func rotateKeys() {
	for {
		time.Sleep(time.Second)
	}
}

func listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	return listener
}

func main() {
	listener := listen()
	s := &shop{inventory: inventory{stock: map[string]int{}}, receipts: make(chan string, 4),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}}
	if len(os.Args) > 2 {
		s.prices = os.Args[2]
	}
	for i := 0; i < workers; i++ {
		go s.receiptWorker()
	}
	go expireCarts()
	go func() { rotateKeys() }()
	http.HandleFunc("/checkout", s.checkout)
	http.HandleFunc("/price", func(http.ResponseWriter, *http.Request) { time.Sleep(delay) })
	fmt.Println(listener.Addr())
	panic(http.Serve(listener, nil))
}
