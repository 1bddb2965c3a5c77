package proc

import (
	"bytes"
)

// Tail keeps the end of a stream.
type Tail struct {
	data  []byte
	Limit int
	cut   bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if len(t.data) > 2*t.Limit {
		t.data = append(t.data[:0], t.data[len(t.data)-t.Limit-1:]...)
		t.cut = true
	}
	return len(p), nil
}

// Cut reports whether the stream was longer than the limit.
func (t *Tail) Cut() bool { return t.cut || len(t.data) > t.Limit }

// Bytes drops what is over the limit in whole lines, so that no part of a secret is left unrecognisable.
func (t *Tail) Bytes() []byte {
	if len(t.data) <= t.Limit {
		return t.data
	}
	_, rest, _ := bytes.Cut(t.data[len(t.data)-t.Limit:], []byte("\n"))
	return rest
}
