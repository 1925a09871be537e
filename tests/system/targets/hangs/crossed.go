// Two goroutines take two mutexes in opposite orders.
package main

import (
	"os"
	"sync"
)

func main() {
	var left, right sync.Mutex
	var bothHold sync.WaitGroup
	bothHold.Add(2)
	transfer := func(from, to *sync.Mutex) {
		from.Lock()
		bothHold.Done()
		bothHold.Wait()
		to.Lock()
	}
	go transfer(&left, &right)
	go transfer(&right, &left)
	bothHold.Wait()
	os.Stdout.WriteString("crossed\n")
	os.Stdin.Read(make([]byte, 1))
}
