package registry

import (
	"context"
	"errors"
	"fmt"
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

// How often a call is made again, for each sort of failure.
const (
	maxRenewals    = 3
	maxRateLimited = 8
	maxFailures    = 4
)

// retry runs attempt until it succeeds, or fails in a way or as often as says that it never will.
func (r *Repository) retry(ctx context.Context, what string, attempt func() error) error {
	var failures, limited, renewals int
	started := time.Now()
	maxWait := r.host.gate.maxWait
	for {
		err := attempt()
		_, isFinal := errors.AsType[final](err)
		if err == nil || isFinal {
			return err
		}
		_, stale := errors.AsType[expired](err)
		mayWait := maxWait == 0 || time.Since(started) < maxWait
		switch {
		case ctx.Err() != nil:
			return final{fmt.Errorf("%s: cannot %s: %w", r, what, context.Cause(ctx))}
		case stale && renewals < maxRenewals:
			renewals++
		case Status(err) == http.StatusTooManyRequests && limited < maxRateLimited && mayWait:
			sleep(ctx, jitter(r.host.backoff<<limited))
			limited++
		case transient(err) && failures < maxFailures:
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
	answer, ok := errors.AsType[*transport.Error](err)
	if ok {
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

// transient reports whether a failure may pass by itself.
func transient(err error) bool {
	answer, ok := errors.AsType[*transport.Error](err)
	if ok {
		uploadLost := hasCode(err, transport.BlobUploadUnknownErrorCode, transport.BlobUploadInvalidErrorCode)
		uploadDamaged := hasCode(err, transport.DigestInvalidErrorCode) && answer.Request.Method == http.MethodPut
		serverFault := answer.StatusCode >= http.StatusInternalServerError && answer.StatusCode != http.StatusNotImplemented
		return uploadLost || uploadDamaged || serverFault || answer.StatusCode == http.StatusRequestTimeout
	}
	lookup, ok := errors.AsType[*net.DNSError](err)
	if ok {
		return !lookup.IsNotFound
	}
	_, broken := errors.AsType[*net.OpError](err)
	return broken || timedOut(err) || cutShort(err) || errors.Is(err, ErrCorrupt) || closedWhileIdle(err)
}

// closedWhileIdle reports whether the server had closed a kept socket. net/http exports no error value for that.
func closedWhileIdle(err error) bool {
	return strings.Contains(err.Error(), "server closed idle connection")
}

// remedy is the advice that ends the message of an error, or "".
func remedy(err error) string {
	status := Status(err)
	switch {
	case untrusted(err):
		return "; name the host's authority as `ca` in a registry connection"
	case status == http.StatusUnauthorized:
		return "; log in with docker or podman, or give a registry connection a username and password; " +
			"some registries also answer so for a repository that is not created yet"
	case status == http.StatusForbidden:
		return "; the account lacks the permission"
	case status == http.StatusTooManyRequests:
		return "; the registry limits the rate, so try later or log in"
	}
	return ""
}
