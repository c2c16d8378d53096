// Package leanhttp is an HTTP/1.1 client for load: one connection, one write a request, no
// goroutines and no garbage. net/http's client costs as much CPU as the server under test.
package leanhttp

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
)

// AnySuccess is a status to want that stands for every 2xx.
const AnySuccess = 0

// Conn is a persistent connection for one goroutine.
type Conn struct {
	conn    net.Conn
	reader  *bufio.Reader
	headers []byte // everything between the path and the value of Content-Length
	request []byte
	reply   []byte
}

// New speaks HTTP on conn. An empty token sends no Authorization.
func New(conn net.Conn, host, token string) *Conn {
	headers := " HTTP/1.1\r\nHost: " + host + "\r\nContent-Type: application/json\r\n"
	if token != "" {
		headers += "Authorization: Bearer " + token + "\r\n"
	}
	return &Conn{conn: conn, reader: bufio.NewReader(conn), headers: []byte(headers + "Content-Length: ")}
}

// Do sends a request and returns the reply's body, which is valid until the next call. Any status
// but want is an error.
func (c *Conn) Do(method string, path, body []byte, want int) ([]byte, error) {
	request := append(append(c.request[:0], method...), ' ')
	request = append(append(request, path...), c.headers...)
	request = strconv.AppendInt(request, int64(len(body)), 10)
	c.request = append(append(request, "\r\n\r\n"...), body...)
	status, err := c.exchange()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, string(path), err)
	}
	if status != want && (want != AnySuccess || status/100 != 2) {
		return nil, fmt.Errorf("%s %s unexpectedly answered %d: %.500s", method, string(path), status, c.reply)
	}
	return c.reply, nil
}

func (c *Conn) exchange() (status int, err error) {
	if _, err := c.conn.Write(c.request); err != nil {
		return 0, err
	}
	line, err := c.line()
	if err != nil {
		return 0, err
	}
	_, line, _ = bytes.Cut(line, []byte(" "))
	if status, err = strconv.Atoi(string(line[:min(3, len(line))])); err != nil {
		return 0, err
	}
	length, chunked, err := c.readHeaders()
	if err != nil {
		return 0, err
	}
	c.reply = c.reply[:0]
	if chunked {
		return status, c.readChunks()
	}
	return status, c.read(length)
}

func (c *Conn) readHeaders() (length int, chunked bool, err error) {
	for {
		line, err := c.line()
		if err != nil || len(line) == 0 {
			return length, chunked, err
		}
		name, value, _ := bytes.Cut(line, []byte(":"))
		switch {
		case bytes.EqualFold(name, []byte("Content-Length")):
			if length, err = strconv.Atoi(string(bytes.TrimSpace(value))); err != nil {
				return 0, false, err
			}
		case bytes.EqualFold(name, []byte("Transfer-Encoding")):
			chunked = true
		}
	}
}

func (c *Conn) readChunks() error {
	for {
		line, err := c.line()
		if err != nil {
			return err
		}
		size, err := strconv.ParseUint(string(line), 16, 31)
		if err != nil {
			return err
		}
		if err := c.read(int(size)); err != nil {
			return err
		}
		if _, err := c.line(); err != nil || size == 0 {
			return err
		}
	}
}

func (c *Conn) read(size int) error {
	start := len(c.reply)
	c.reply = slices.Grow(c.reply, size)[:start+size]
	_, err := io.ReadFull(c.reader, c.reply[start:])
	return err
}

func (c *Conn) line() ([]byte, error) {
	line, err := c.reader.ReadSlice('\n')
	return bytes.TrimSuffix(line, []byte("\r\n")), err
}
