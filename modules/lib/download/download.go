// Package download keeps downloads in a store that is addressed by their SHA-256.
package download

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// stallLimit is how long a server may send nothing.
const stallLimit = time.Minute

// Fetch gives the path of the content with a checksum, downloading it first if
// the store under cacheDir lacks it. Processes that want the same content download it once.
func Fetch(ctx context.Context, cacheDir, address, sum string) (string, error) {
	dir := filepath.Join(cacheDir, "downloads")
	path := filepath.Join(dir, sum)
	if holds(ctx, path, sum) {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if holds(ctx, path, sum) {
		return path, nil
	}
	if err := durable.Write(path, 0o600, func(w io.Writer) error { return get(ctx, address, sum, w) }); err != nil {
		return "", fmt.Errorf("cannot download %s: %w", Display(address), err)
	}
	return path, nil
}

// Display is an address without the parts that may hold credentials.
func Display(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "the URL"
	}
	u.User, u.RawQuery = nil, ""
	return u.String()
}

// holds reports whether the stored file is there and undamaged.
func holds(ctx context.Context, path, sum string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	return verify(ctx, io.Discard, f, "checking", 0, sum) == nil
}

func verify(ctx context.Context, w io.Writer, r io.Reader, verb string, size int64, sum string) error {
	hash := sha256.New()
	if _, err := progress.Copy(ctx, io.MultiWriter(w, hash), r, verb, size); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != sum {
		return fmt.Errorf("its sha256 is %s, not the declared %s", got, sum)
	}
	return nil
}

func get(ctx context.Context, address, sum string, w io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("the server sent nothing for %s", stallLimit)) })
	defer stall.Stop()
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errors.New("the URL is malformed")
	}
	// The checksum is of the bytes as they are stored, so the client must not unpack them.
	request.Header.Set("Accept-Encoding", "identity")
	client := retryablehttp.NewClient()
	client.Logger, client.RetryMax, client.RetryWaitMin = nil, 3, 200*time.Millisecond
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	defer client.HTTPClient.CloseIdleConnections()
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the server answered %s", response.Status)
		}
		err = verify(ctx, w, watched{response.Body, stall}, "downloading", response.ContentLength, sum)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		return withAddress.Err
	}
	return err
}

// watched restarts the stall timer whenever bytes arrive.
type watched struct {
	io.Reader
	stall *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.stall.Reset(stallLimit)
	return w.Reader.Read(p)
}
