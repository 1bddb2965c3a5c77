package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// expired is a 401 from the registry itself, which fresh credentials may cure.
type expired struct{ error }

func (e expired) Unwrap() error { return e.error }

// final is an error that has had all its attempts.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// retry runs attempt until it succeeds, or fails in a way or as often as says that it never will.
func (r *Repository) retry(ctx context.Context, what string, attempt func() error) error {
	var failures, limited, renewals int
	started, patience := time.Now(), r.host.gate.patience
	for {
		err := attempt()
		if _, done := errors.AsType[final](err); err == nil || done {
			return err
		}
		_, stale := errors.AsType[expired](err)
		patient := patience == 0 || time.Since(started) < patience
		switch {
		case ctx.Err() != nil:
			return final{fmt.Errorf("%s: cannot %s: %w", r, what, context.Cause(ctx))}
		case stale && renewals < 3:
			renewals++
		case Status(err) == http.StatusTooManyRequests && limited < 8 && patient:
			sleep(ctx, jitter(r.host.backoff<<limited))
			limited++
		case transient(err) && failures < 4:
			sleep(ctx, jitter(r.host.backoff<<failures))
			failures++
		default:
			return final{fmt.Errorf("%s: cannot %s: %w%s", r, what, err, remedy(err))}
		}
	}
}

func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d) }

// Status is the HTTP status behind an error, or zero.
func Status(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}

// refusal is the status with which the registry itself, and not its token server, refused a request.
func refusal(err error) int {
	if errors.Is(err, errNoToken) {
		return 0
	}
	return Status(err)
}

// denied reports whether the registry or its token service has refused the login, or what was asked with it.
func denied(err error) bool {
	return Status(err) == http.StatusUnauthorized || Status(err) == http.StatusForbidden
}

func hasCode(err error, codes ...transport.ErrorCode) bool {
	answer, ok := errors.AsType[*transport.Error](err)
	return ok && slices.ContainsFunc(answer.Errors, func(d transport.Diagnostic) bool { return slices.Contains(codes, d.Code) })
}

func transient(err error) bool {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		lost := hasCode(err, transport.BlobUploadUnknownErrorCode, transport.BlobUploadInvalidErrorCode) ||
			hasCode(err, transport.DigestInvalidErrorCode) && answer.Request.Method == http.MethodPut
		return lost || answer.StatusCode == http.StatusRequestTimeout || answer.StatusCode >= 500 && answer.StatusCode != http.StatusNotImplemented
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	}
	// The transport has no error value for a kept socket that the server has closed.
	_, broken := errors.AsType[*net.OpError](err)
	timeout, ok := errors.AsType[net.Error](err)
	return broken || ok && timeout.Timeout() || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, ErrCorrupt) ||
		strings.Contains(err.Error(), "server closed idle connection")
}

func remedy(err error) string {
	switch status := Status(err); {
	case untrusted(err):
		return "; name the host's authority as `ca` in a registry connection"
	case status == http.StatusUnauthorized:
		return "; log in with docker or podman, or give a registry connection a username and password; some registries also answer so for a repository that is not created yet"
	case status == http.StatusForbidden:
		return "; the account lacks the permission"
	case status == http.StatusTooManyRequests:
		return "; the registry limits the rate, so try later or log in"
	}
	return ""
}
