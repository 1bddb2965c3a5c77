package registry

import (
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// errPaused says that a request was not sent, since the registry has asked for a longer pause than can be waited.
var errPaused = errors.New("the registry limits the rate (429) or is overloaded")

// unanswered is the failure of a request to which no HTTP answer came.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

// Down reports whether an error means that the registry, or its token service, is unreachable, overloaded or broken.
// A refusal, in HTTP or in TLS, is an answer, and so is a 404.
func Down(err error) bool {
	status := Status(err)
	if status != 0 {
		overloaded := status == http.StatusTooManyRequests || hasCode(err, transport.TooManyRequestsErrorCode, transport.UnavailableErrorCode)
		return overloaded || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError
	}
	socket, broken := errors.AsType[*net.OpError](err)
	alert := broken && socket.Op == "remote error"
	if alert || untrusted(err) || speaksPlain(err) {
		return false
	}
	_, silent := errors.AsType[unanswered](err)
	garbled := errors.Is(err, ErrCorrupt) || errors.Is(err, errRedirects)
	return broken || silent || timedOut(err) || cutShort(err) || garbled || errors.Is(err, errPaused)
}

func timedOut(err error) bool {
	failure, ok := errors.AsType[net.Error](err)
	return ok && failure.Timeout()
}

func cutShort(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
