package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// Source streams content from an offset. It may start at 0 instead, and says where it did. The size is the whole content's, or -1.
type Source func(ctx context.Context, offset int64) (body io.ReadCloser, start, size int64, err error)

// Fetch gives the path of the content with a checksum, downloading it first if the store lacks it.
func Fetch(ctx context.Context, cacheDir, address, sum string) (string, error) {
	e, err := Open(cacheDir, sum)
	if err != nil {
		return "", err
	}
	return e.Content(ctx, Display(address), HTTP(address))
}

// Content gives the path of the entry's bytes. They are verified on every call, and fetched if they are missing or damaged.
func (e *Entry) Content(ctx context.Context, label string, source Source) (string, error) {
	path := e.Path("content")
	whole := func() bool {
		sum, err := sumOf(ctx, path)
		return err == nil && sum == e.Sum
	}
	err := e.Once(ctx, whole, func() error {
		e.Label(label)
		// What a killed process has staged is carried on with. If that was damaged, the second round starts afresh.
		stage := durable.TempName(path)
		_, statErr := os.Stat(stage)
		err := e.fill(ctx, stage, source)
		_, wrong := errors.AsType[*SumError](err)
		if wrong && statErr == nil {
			err = e.fill(ctx, stage, source)
		}
		if err != nil {
			return err
		}
		return errors.Join(os.Rename(stage, path), durable.SyncDir(e.Dir))
	})
	if err != nil {
		return "", fmt.Errorf("cannot download %s: %w", label, err)
	}
	return path, nil
}

// SumError says that content is not what its checksum says.
type SumError struct{ Got, Want string }

func (e *SumError) Error() string {
	return fmt.Sprintf("its sha256 is %s, not the declared %s", e.Got, e.Want)
}

// fill completes and verifies a staged file, or removes it.
func (e *Entry) fill(ctx context.Context, stage string, source Source) error {
	sum, err := transfer(ctx, stage, source)
	if err == nil && sum != e.Sum {
		err = &SumError{sum, e.Sum}
	}
	if err != nil {
		_ = os.Remove(stage) // It may never have been made.
	}
	return err
}

// Add stores content whose checksum is not known yet.
func Add(ctx context.Context, cacheDir, label string, source Source) (*Entry, error) {
	// The place to stage it is an entry too, so that a cleaning finds what a killed process leaves.
	place, err := Open(cacheDir, fmt.Sprintf("%x", sha256.Sum256([]byte("staging "+label))))
	if err != nil {
		return nil, err
	}
	var e *Entry
	err = place.Once(ctx, func() bool { return false }, func() error {
		stage := place.Path("content")
		_ = os.Remove(stage)   // Nothing could vouch for what is there.
		defer os.Remove(stage) //nolint:errcheck // after success it is gone
		sum, err := transfer(ctx, stage, source)
		if err != nil {
			return fmt.Errorf("cannot download %s: %w", label, err)
		}
		e, err = Open(cacheDir, sum)
		if err != nil {
			return fmt.Errorf("cannot download %s: %w", label, err)
		}
		e.Label(label)
		return os.Rename(stage, e.Path("content"))
	})
	place.Release()
	_, removeErr := place.remove(0)
	return e, errors.Join(err, removeErr, emptyTrash(cacheDir))
}

// transfer appends to a file what it lacks of the source, resuming where a stream breaks off, and gives its checksum.
func transfer(ctx context.Context, path string, source Source) (string, error) {
	const attempts = 4
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return "", err
	}
	defer f.Close()
	// Only the attempts that get no further than an earlier one count against the limit.
	var furthest int64
	for fruitless := 0; ; fruitless++ {
		reached, again, err := extend(ctx, f, source)
		if reached > furthest {
			fruitless = 0
			furthest = reached
		}
		if err == nil {
			break
		}
		if !again || fruitless+1 >= attempts {
			return "", err
		}
		select {
		case <-time.After(50 * time.Millisecond << (2 * fruitless)):
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	if err := f.Sync(); err != nil {
		return "", err
	}
	return sumOf(ctx, path)
}

// extend makes one attempt. It reports how much the file then holds, and whether a failure is worth another.
func extend(ctx context.Context, f *os.File, source Source) (reached int64, again bool, err error) {
	offset, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return 0, false, err
	}
	body, start, size, err := source(ctx, offset)
	if err != nil {
		return offset, false, err
	}
	defer body.Close()
	if err := f.Truncate(start); err != nil {
		return 0, false, err
	}
	n, err := progress.Copy(ctx, f, body, "downloading", size-start)
	if err == nil && size >= 0 && start+n != size {
		err = fmt.Errorf("it ended after %d of %d bytes", start+n, size)
	}
	again = ctx.Err() == nil && !errors.Is(err, syscall.ENOSPC)
	return start + n, again, err
}

func sumOf(ctx context.Context, path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = progress.Copy(ctx, hash, f, "checking", 0)
	return hex.EncodeToString(hash.Sum(nil)), err
}
