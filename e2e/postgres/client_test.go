//go:build e2e

package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	queryLimit  = 5 * time.Second
	commitEvery = 25 * time.Millisecond
)

// session speaks enough of PostgreSQL's protocol for simple queries to a server that trusts it.
type session struct {
	net.Conn
	in *bufio.Reader
}

func connect(address string) (*session, error) {
	conn, err := net.DialTimeout("tcp", address, time.Second)
	if err != nil {
		return nil, err
	}
	s := &session{conn, bufio.NewReader(conn)}
	const version3 = "\x00\x03\x00\x00"
	if _, err := s.exchange("", version3+"user\x00postgres\x00\x00"); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return s, nil
}

// query returns the values of a result with one column.
func (s *session) query(sql string) ([]string, error) { return s.exchange("Q", sql+"\x00") }

func (s *session) exchange(kind, body string) (values []string, err error) {
	_ = s.SetDeadline(time.Now().Add(queryLimit))
	if _, err := s.Write(append(binary.BigEndian.AppendUint32([]byte(kind), uint32(4+len(body))), body...)); err != nil {
		return nil, err
	}
	for {
		var head [5]byte
		if _, err := io.ReadFull(s.in, head[:]); err != nil {
			return nil, err
		}
		message := make([]byte, binary.BigEndian.Uint32(head[1:])-4)
		if _, err := io.ReadFull(s.in, message); err != nil {
			return nil, err
		}
		switch head[0] {
		case 'D':
			const countAndLength = 6
			values = append(values, string(message[countAndLength:]))
		case 'E':
			return nil, fmt.Errorf("the server says: %s", strings.ReplaceAll(string(message), "\x00", " "))
		case 'Z':
			return values, nil
		}
	}
}

// ask is a query on a connection of its own.
func ask(address, sql string) ([]string, error) {
	s, err := connect(address)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return s.query(sql)
}

// writer commits one numbered row after another, and remembers which were acknowledged.
type writer struct {
	mu        sync.Mutex
	committed []string
}

func (w *writer) acknowledged() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.committed)
}

func (w *writer) run(ctx context.Context, address string) {
	pace := time.NewTicker(commitEvery)
	defer pace.Stop()
	for row := 0; ctx.Err() == nil; <-pace.C {
		s, err := connect(address)
		if err != nil {
			continue
		}
		for ; err == nil && ctx.Err() == nil; <-pace.C {
			row++
			if _, err = s.query(fmt.Sprintf("insert into rows values (%d)", row)); err == nil {
				w.mu.Lock()
				w.committed = append(w.committed, fmt.Sprint(row))
				w.mu.Unlock()
			}
		}
		_ = s.Close()
	}
}
