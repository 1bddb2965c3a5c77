package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// StallLimit is how long a server may send nothing.
var StallLimit = time.Minute

// StatusError is a server's refusal.
type StatusError struct {
	Code   int
	Status string
	// RetryAfter is that header of the response.
	RetryAfter string
}

// Refused describes a response that is not the one that was hoped for.
func Refused(response *http.Response) *StatusError {
	return &StatusError{Code: response.StatusCode, Status: response.Status, RetryAfter: response.Header.Get("Retry-After")}
}

func (e *StatusError) Error() string { return "the server answered " + e.Status }

// Display is an address without the parts that may hold credentials.
func Display(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return "the URL"
	}
	u.User = nil
	u.RawQuery = ""
	return u.String()
}

// HTTP is the source at a URL. It uses the proxy that the environment names,
// and retries a failed connection, a 429 and a 5xx, honouring a Retry-After of up to two minutes.
func HTTP(address string) Source {
	return func(ctx context.Context, offset int64) (io.ReadCloser, int64, int64, error) {
		return openAt(ctx, address, offset)
	}
}

// openAt is a Source for one address.
func openAt(parent context.Context, address string, offset int64) (_ io.ReadCloser, start, size int64, err error) {
	ctx, cancel := context.WithCancelCause(parent)
	body := &watched{ctx: ctx, cancel: cancel}
	body.stall = time.AfterFunc(StallLimit, func() { cancel(fmt.Errorf("the server sent nothing for %s", StallLimit)) })
	response, err := get(ctx, address, offset, body.stall) //nolint:bodyclose // the caller closes it, through body
	if err != nil {
		err = body.explain(err)
		return nil, 0, 0, errors.Join(err, body.Close())
	}
	body.body = response.Body
	if response.StatusCode == http.StatusOK {
		return body, 0, response.ContentLength, nil
	}
	var end int64
	_, rangeErr := fmt.Sscanf(response.Header.Get("Content-Range"), "bytes %d-%d/%d", &start, &end, &size)
	partial := response.StatusCode == http.StatusPartialContent
	if partial && rangeErr == nil && start == offset {
		return body, start, size, nil
	}
	_ = body.Close() // It was only read.
	rangeFailed := partial || response.StatusCode == http.StatusRequestedRangeNotSatisfiable
	if offset > 0 && rangeFailed {
		return openAt(parent, address, 0)
	}
	return nil, 0, 0, Refused(response)
}

func get(ctx context.Context, address string, offset int64, stall *time.Timer) (*http.Response, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	// The checksum is of the bytes as they are stored, so the client must not unpack them.
	request.Header.Set("Accept-Encoding", "identity")
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	client := retryablehttp.NewClient()
	client.Logger = nil
	client.RetryMax = 3
	client.RetryWaitMin = 200 * time.Millisecond
	client.ErrorHandler = retryablehttp.PassthroughErrorHandler
	client.CheckRetry = worthRetrying
	client.Backoff = func(least, most time.Duration, attempt int, response *http.Response) time.Duration {
		wait := retryablehttp.DefaultBackoff(least, most, attempt, response)
		stall.Reset(wait + StallLimit)
		return wait
	}
	client.HTTPClient.Transport.(*http.Transport).DisableKeepAlives = true
	client.HTTPClient.CheckRedirect = CheckRedirect
	return client.Do(request)
}

// longestPause is the longest Retry-After that is waited out.
const longestPause = 2 * time.Minute

// worthRetrying is the library's policy, except that a server which asks for a long pause has refused.
func worthRetrying(ctx context.Context, response *http.Response, err error) (bool, error) {
	if retryablehttp.DefaultBackoff(0, 0, 0, response) > longestPause {
		return false, nil
	}
	return retryablehttp.DefaultRetryPolicy(ctx, response, err)
}

// CheckRedirect keeps credentials at the first host. Go would tell the next one the last URL's query, and give a subdomain or another port the password.
func CheckRedirect(next *http.Request, before []*http.Request) error {
	next.Header.Del("Referer")
	if next.URL.Host != before[0].URL.Host || next.URL.Scheme != before[0].URL.Scheme {
		next.Header.Del("Authorization")
	}
	if len(before) >= 10 {
		return errors.New("stopped after 10 redirects")
	}
	return nil
}

// watched is a body that restarts the stall timer whenever bytes arrive.
type watched struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	stall  *time.Timer
	body   io.ReadCloser
}

func (w *watched) Read(p []byte) (int, error) {
	w.stall.Reset(StallLimit)
	n, err := w.body.Read(p)
	return n, w.explain(err)
}

// explain gives the cause of an error, without the URL.
func (w *watched) explain(err error) error {
	if err != nil && w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	withAddress, ok := errors.AsType[*url.Error](err)
	if ok {
		return withAddress.Err
	}
	return err
}

func (w *watched) Close() error {
	w.stall.Stop()
	defer w.cancel(nil)
	if w.body == nil {
		return nil
	}
	return w.body.Close()
}
