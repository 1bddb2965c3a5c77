package content

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const chunk = 128 << 10

var buffers = sync.Pool{New: func() any { return new([2 * chunk]byte) }}

// Equal compares the bytes themselves; sizes only ever show a difference. Unknown content equals nothing.
func (o *Opener) Equal(ctx context.Context, a, b *Content) (bool, error) {
	sizesDiffer := a.Size > 0 && b.Size > 0 && a.Size != b.Size
	switch {
	case a.Unknown || b.Unknown || sizesDiffer:
		return false, nil
	case a.SHA256 != "" || b.SHA256 != "":
		x, errA := o.Sum(ctx, a)
		y, errB := o.Sum(ctx, b)
		return x == y, errors.Join(errA, errB)
	}
	buffer := buffers.Get().(*[2 * chunk]byte)
	defer buffers.Put(buffer)
	if a.isSmall() && b.isSmall() && a.Size == b.Size {
		left, errA := a.readSmall(buffer[:chunk])
		right, errB := b.readSmall(buffer[chunk:])
		return bytes.Equal(left, right), errors.Join(errA, errB)
	}
	x, err := o.Open(ctx, a)
	if err != nil {
		return false, err
	}
	defer x.Close()
	y, err := o.Open(ctx, b)
	if err != nil {
		return false, err
	}
	defer y.Close()
	for ctx.Err() == nil {
		left, errA := fill(x, buffer[:chunk])
		right, errB := fill(y, buffer[chunk:])
		if err := errors.Join(errA, errB); err != nil {
			return false, err
		}
		if !bytes.Equal(left, right) {
			return false, nil
		}
		if len(left) < chunk {
			return true, nil
		}
	}
	return false, context.Cause(ctx)
}

func fill(r io.Reader, buffer []byte) ([]byte, error) {
	n, err := io.ReadFull(r, buffer)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = nil
	}
	return buffer[:n], err
}

// isSmall reports whether content is in memory or an ordinary file, and fits into a chunk. The files of /proc and /sys
// do not tell their sizes.
func (c *Content) isSmall() bool {
	hasTrueSize := c.Inode != 0 && c.Size > 0 && c.Size != int64(os.Getpagesize())
	return c.Size < chunk && (c.InMemory() || hasTrueSize)
}

// readSmall is the whole cost of an unchanged file, so it makes three system calls where package os would make seven.
// It gives a byte more than Size if the file has grown.
func (c *Content) readSmall(buffer []byte) ([]byte, error) {
	if c.InMemory() {
		return c.Bytes, nil
	}
	fd, err := unix.Open(c.File, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: c.File, Err: err}
	}
	defer unix.Close(fd)
	got := 0
	for {
		n, err := unix.Read(fd, buffer[got:c.Size+1])
		if err != nil {
			return nil, &fs.PathError{Op: "read", Path: c.File, Err: err}
		}
		got += n
		if n == 0 || int64(got) >= c.Size {
			return buffer[:got], nil
		}
	}
}
