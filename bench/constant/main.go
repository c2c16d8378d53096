// Command constant reads each request and answers a constant. It shows what net/http and the load
// generator leave of the machine for any real work.
package main

import (
	"io"
	"log"
	"net/http"
	"os"
)

var (
	pending   = []byte(`{"txId":"01KDXR5Z8QJ4T7V2M9B6C3N0PW","state":"pending","producer":"default"}`)
	committed = []byte(`{"txId":"01KDXR5Z8QJ4T7V2M9B6C3N0PW","state":"committed","producer":"default"}`)
	jsonType  = []string{"application/json"}
)

func answer(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return
	}
	w.Header()["Content-Type"] = jsonType
	reply := committed
	if r.Method == http.MethodPost {
		w.WriteHeader(http.StatusCreated)
		reply = pending
	}
	_, _ = w.Write(reply)
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: constant HOST:PORT")
	}
	// It has no timeouts because their timers are work, and it is meant to do none.
	log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(answer))) //nolint:gosec
}
