package registry

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/regular"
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

// tlsConfig adds to the system's authorities those of the connection and of the host's certs.d folders.
func tlsConfig(c Connection) (*tls.Config, error) {
	authorities, pairs, err := certificateFiles(c)
	if err != nil {
		return nil, err
	}
	roots, err := readAuthorities(authorities)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{InsecureSkipVerify: c.Insecure, RootCAs: roots}
	for _, pair := range pairs {
		certificate, err := readKeyPair(pair.certificate, pair.key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate %s: %w", pair.certificate, err)
		}
		config.Certificates = append(config.Certificates, certificate)
	}
	return config, nil
}

// keyPair is the paths of a client certificate and of its key.
type keyPair struct{ certificate, key string }

// certificateFiles lists the files that the connection names, and those that Docker and Podman keep for its host.
func certificateFiles(c Connection) (authorities []string, pairs []keyPair, err error) {
	if c.CA != "" {
		authorities = append(authorities, c.CA)
	}
	if c.Cert != "" || c.Key != "" {
		pairs = append(pairs, keyPair{c.Cert, c.Key})
	}
	for _, top := range []string{userConfig("containers/certs.d"), "/etc/containers/certs.d", "/etc/docker/certs.d"} {
		if top == "" {
			continue
		}
		dir := filepath.Join(top, c.Host)
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, nil, err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			switch filepath.Ext(path) {
			case ".cert":
				pairs = append(pairs, keyPair{path, strings.TrimSuffix(path, ".cert") + ".key"})
			case ".crt":
				authorities = append(authorities, path)
			}
		}
	}
	return authorities, pairs, nil
}

// readAuthorities gives the system's authorities and those in the files. With no files it gives nil, which means the system's.
func readAuthorities(paths []string) (*x509.CertPool, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		text, err := regular.Read(path, maxConfigFile)
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no PEM certificate", path)
		}
	}
	return roots, nil
}

func readKeyPair(certificatePath, keyPath string) (tls.Certificate, error) {
	certificate, err := regular.Read(certificatePath, maxConfigFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	key, err := regular.Read(keyPath, maxConfigFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(certificate, key)
}

// userConfig is a path in the user's configuration folder, or "" if there is no such folder.
func userConfig(path string) string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, path)
}
