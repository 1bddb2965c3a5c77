package lxdconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/canonical/lxd/shared/api"
)

// LXD gives the errors below no code of their own. This file is the only place that reads its words for them.
var (
	// ErrBusy means that an instance is locked for other work. The same request may succeed later.
	ErrBusy = errors.New("the instance is busy")
	// ErrProtected means that security.protection.delete forbids a deletion.
	ErrProtected = errors.New("the instance is protected")
	// ErrAgentDown means that LXD could not pass a request on to a virtual machine. Nothing of the request has been done.
	ErrAgentDown = errors.New("the agent is not running")
	// ErrNeedsRestart means only that a profile was saved, and that running instances take it at their next start.
	ErrNeedsRestart = errors.New("running instances take the change at their next start")
)

// IsAnswer reports whether an error is the server's own answer, and not a failure to reach it.
func IsAnswer(err error) bool { return api.StatusErrorCheck(err) }

// IsNotFound reports whether the server itself answered that there is no such thing.
func IsNotFound(err error) bool { return api.StatusErrorCheck(err, http.StatusNotFound) }

// IsForbidden reports whether the server answered that the client may not do this.
// To some listings Incus answers that as an internal error.
func IsForbidden(err error) bool {
	isRestricted := IsAnswer(err) && strings.HasSuffix(err.Error(), "Certificate is restricted")
	return isRestricted || api.StatusErrorCheck(err, http.StatusForbidden)
}

// IsConflict reports whether the server refused a write because its ETag is out of date.
func IsConflict(err error) bool { return api.StatusErrorCheck(err, http.StatusPreconditionFailed) }

// typedError is an error of LXD's that keeps its message, and also matches one of this package's errors.
type typedError struct {
	original error
	meaning  error
}

func (e typedError) Error() string   { return e.original.Error() }
func (e typedError) Unwrap() []error { return []error{e.original, e.meaning} }

// classify makes an error of LXD's match the error of this package that its words stand for, if any.
func classify(err error) error {
	if err == nil {
		return nil
	}
	message := err.Error()
	switch {
	case onlyNeedsRestart(message):
		return typedError{err, ErrNeedsRestart}
	case strings.Contains(message, "Instance is busy running"):
		return typedError{err, ErrBusy}
	case containsAny(message, "VM agent is not currently running", "VM agent isn't currently running"):
		return typedError{err, ErrAgentDown}
	case strings.HasSuffix(message, "is protected") || strings.Contains(message, "is protected from being deleted"):
		return typedError{err, ErrProtected}
	}
	return err
}

// onlyNeedsRestart reads the error of a profile's update, which has a line for each instance that did not take it.
func onlyNeedsRestart(message string) bool {
	_, refusals, saved := strings.Cut(message, "(profile change still saved):\n")
	for refusal := range strings.Lines(refusals) {
		if !containsAny(refusal, "VM is running", "instance is running", "Cannot live update") {
			return false
		}
	}
	return saved
}

func containsAny(message string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// explain gives the server's own error its type. To any other it adds what could not be reached, and a remedy.
func (s *Server) explain(ctx context.Context, err error) error {
	failed, unanswered := errors.AsType[*url.Error](err)
	if !unanswered {
		return classify(err)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	remedy := "check that the daemon runs, and that this is its unix.socket"
	switch {
	case unverified && s.spec.ServerCert != "":
		return fmt.Errorf("cannot verify %s: %w; %s is not its certificate, or no longer valid", s.Place(), failed.Err, s.spec.ServerCert)
	case unverified:
		return fmt.Errorf("cannot verify %s: %w; set the connection's `server_cert` or `server_fingerprint`, which `%s info` shows there",
			s.Place(), failed.Err, s.Product().Client)
	case s.spec.Address != "":
		remedy = "check the connection, and that server's core.https_address"
	case errors.Is(err, fs.ErrPermission):
		remedy = "run as root, or as a member of the socket's group"
	}
	return fmt.Errorf("cannot reach %s at %s: %w; %s", s.Product().Name, s.Place(), failed.Err, remedy)
}

// unanswered is the error of a request whose context has ended. If time ran out, it names what the server was stuck on.
func (s *Server) unanswered(ctx context.Context, request string) error {
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %s did not answer %s", context.Cause(ctx), s.Place(), request)
}
