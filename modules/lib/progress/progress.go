// Package progress carries news of long steps from where they run to whoever shows it.
package progress

import (
	"context"
	"fmt"
	"io"
)

// Sink receives what a resource is doing. It may be called concurrently.
type Sink func(id, status string)

type sinkKey struct{}

type reporter struct {
	sink Sink
	id   string
}

// With sends the progress of everything under ctx to sink.
func With(ctx context.Context, sink Sink) context.Context {
	return context.WithValue(ctx, sinkKey{}, reporter{sink: sink})
}

// For names the resource that the work under ctx is for.
func For(ctx context.Context, id string) context.Context {
	r, ok := ctx.Value(sinkKey{}).(reporter)
	if !ok {
		return ctx
	}
	return context.WithValue(ctx, sinkKey{}, reporter{r.sink, id})
}

// Report says what the resource is doing now.
func Report(ctx context.Context, status string) {
	if r, ok := ctx.Value(sinkKey{}).(reporter); ok {
		r.sink(r.id, status)
	}
}

// Transfer reports how far a transfer has come. The total is not positive if it is unknown.
func Transfer(ctx context.Context, verb string, done, total int64) {
	status := verb + " " + Bytes(done)
	if total > 0 {
		status += " of " + Bytes(total)
	}
	Report(ctx, status)
}

// Copy is io.Copy that reports its progress, and stops when ctx ends.
func Copy(ctx context.Context, dst io.Writer, src io.Reader, verb string, total int64) (int64, error) {
	var done int64
	for ctx.Err() == nil {
		n, err := io.CopyN(dst, src, 4<<20)
		done += n
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a stream that was cut short
			return done, nil
		}
		if err != nil {
			return done, err
		}
		Transfer(ctx, verb, done, total)
	}
	return done, context.Cause(ctx)
}

// Bytes words a size for a person.
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size := float64(n) / 1024
	units := "KMGTPE"
	for size >= 1024 {
		size /= 1024
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}
