package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"
)

var errPlain = errors.New("plain HTTP is refused beyond loopback; to allow it, declare a registry connection for this host with `insecure: true`")

func untrusted(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}

func speaksPlain(err error) bool {
	_, is := errors.AsType[tls.RecordHeaderError](err)
	return is || errors.Is(err, http.ErrSchemeMismatch)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// newWire makes the transport of all that is sent for a host: to it, to its token server and wherever it redirects.
func newWire(h *host) (http.RoundTripper, error) {
	config, err := tlsConfig(h.Connection)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: 15 * time.Second}
	sockets := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 15 * time.Second,
		MaxIdleConnsPerHost: 2 * h.gate.most,
		IdleConnTimeout:     h.stall / 2,
		DisableCompression:  true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watched{conn, h.stall}, nil
		},
	}
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		onThisMachine := loopback(h.Host) && loopback(request.URL.Host)
		if request.URL.Scheme != "https" && !h.Insecure && !onThisMachine {
			return nil, errPlain
		}
		request = request.Clone(request.Context())
		request.Header.Set("User-Agent", "trueup")
		response, err := sockets.RoundTrip(request)
		if err != nil {
			return nil, unanswered{err}
		}
		h.gate.observe(response, h.backoff)
		if response.StatusCode >= http.StatusBadRequest {
			response.Body = excerpt{io.LimitReader(response.Body, maxComplaint), response.Body}
		}
		return response, nil
	}), nil
}

// maxComplaint is how much of an error's body is read. Of a longer one than it takes, the library would lose the status too.
const maxComplaint = 8 << 10

// excerpt is the start of a body.
type excerpt struct {
	io.Reader
	io.Closer
}

const maxRedirects = 10

var errRedirects = errors.New("its redirects do not end")

// exchange sends one request within the host's limit, and follows redirects other than those with the given statuses.
func (h *host) exchange(request *http.Request, via http.RoundTripper, unfollowed ...int) (*http.Response, error) {
	if err := h.gate.enter(request.Context(), requests); err != nil {
		return nil, err
	}
	defer h.gate.leave(requests)
	client := http.Client{
		Transport: via,
		CheckRedirect: func(next *http.Request, before []*http.Request) error {
			switch {
			case slices.Contains(unfollowed, next.Response.StatusCode):
				return http.ErrUseLastResponse
			case next.Method != request.Method:
				// The GET would succeed, and pass for the write.
				return fmt.Errorf("it answers a %s with %d, which leads to a mere GET from %s; name the registry by its present address",
					request.Method, next.Response.StatusCode, next.URL.Host)
			case len(before) >= maxRedirects:
				return errRedirects
			}
			return nil
		},
	}
	response, err := client.Do(request)
	failure, ok := errors.AsType[*url.Error](err)
	if ok {
		// The address may be a signed one, which is as good as a password.
		err = failure.Err
	}
	return response, err
}

// watched is a socket that fails once nothing has moved in either direction for a while.
type watched struct {
	net.Conn
	limit time.Duration
}

func (w watched) Read(p []byte) (int, error) {
	if err := w.SetDeadline(time.Now().Add(w.limit)); err != nil {
		return 0, err
	}
	return w.Conn.Read(p)
}

func (w watched) Write(p []byte) (int, error) {
	if err := w.SetDeadline(time.Now().Add(w.limit)); err != nil {
		return 0, err
	}
	return w.Conn.Write(p)
}

// userConfig is a path in the user's configuration folder, or "" if there is no such folder.
func userConfig(path string) string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, path)
}
