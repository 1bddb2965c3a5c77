package regular

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// writerGrace is how long a FIFO may be without a writer.
const writerGrace = 2 * time.Second

// ReadOrDrain is Read that also takes a pipe, as a shell's <(…) gives. It reads that to its end, or until ctx is done.
func ReadOrDrain(ctx context.Context, path string, limit int64) ([]byte, error) {
	data, err := Read(path, limit)
	if !errors.Is(err, ErrNotRegular) || !isPipe(path) {
		return data, err
	}
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	pipe := os.NewFile(uintptr(fd), path)
	defer pipe.Close()
	written := awaitWriter(fd)
	stop := context.AfterFunc(ctx, func() { _ = pipe.SetReadDeadline(time.Now()) })
	defer stop()
	data, err = readAll(pipe, 0, limit)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("the pipe has not ended: %w", context.Cause(ctx))}
	case err == nil && len(data) == 0 && !written:
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("it is a FIFO that nothing writes to")}
	}
	return data, err
}

func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == fs.ModeNamedPipe
}

// awaitWriter reports whether a writer has written to a pipe, or has closed it, within the grace.
func awaitWriter(fd int) bool {
	for {
		watched := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		ready, err := unix.Poll(watched, int(writerGrace.Milliseconds()))
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
