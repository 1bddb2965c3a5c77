package hostfs

import (
	"context"
	"io"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"github.com/trueup-dev/trueup/modules/lib/content"
)

// Earlier is what the commits of one run have done so far, and need not do again. A nil Earlier knows nothing.
type Earlier struct {
	// listIsDurable is set once the names that lead to the backup's list of operations are.
	listIsDurable atomic.Bool
	// written holds, by path, the checksum of what has replaced a file of which the backup has a copy.
	written sync.Map
}

func (e *Earlier) noteWritten(path, sum string) {
	if e != nil {
		e.written.Store(path, sum)
	}
}

// hasWritten reports whether an open file holds just what the run has put there. If so, old gets its checksum.
func (e *Earlier) hasWritten(ctx context.Context, path string, file *os.File, old *Node) (bool, error) {
	if e == nil {
		return false, nil
	}
	written, isKnown := e.written.Load(path)
	if !isKnown {
		return false, nil
	}
	sum, size, err := content.Hash(ctx, io.NewSectionReader(file, 0, math.MaxInt64))
	if err != nil || sum != written {
		return false, err
	}
	old.Content = &content.Content{SHA256: sum, Size: size}
	return true, nil
}
