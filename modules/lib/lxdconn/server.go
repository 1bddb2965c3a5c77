package lxdconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

// Server is one project of a server. It is safe for concurrent use.
type Server struct {
	*link
	Project string
}

// link is what the projects of a server share.
type link struct {
	spec      Spec
	client    *lxd.ProtocolLXD
	transport *http.Transport

	mu   sync.Mutex
	info *api.Server
}

// ErrUnenrolled is the error of a connection that the server will trust once Enrol has been called.
var ErrUnenrolled = errors.New("the server does not trust the connection's certificate yet")

// Connect opens the default project. Over TLS it requires that the server
// trusts the client, since LXD shows strangers empty lists rather than errors.
// To a socket it sends nothing.
func Connect(ctx context.Context, spec Spec) (*Server, error) {
	s, err := open(ctx, spec)
	if err != nil || s.spec.Address == "" {
		return s, err
	}
	info, err := s.Info(ctx)
	switch {
	case err != nil:
	case info.Auth == "trusted":
		return s, nil
	case s.spec.Token != "" || s.spec.Password != "":
		err = ErrUnenrolled
	default:
		err = fmt.Errorf("%s does not trust the certificate %s; give the connection a `token` or a `password`, or add it there with lxd.trust", s.spec.Address, s.spec.Cert)
	}
	s.Close()
	return nil, err
}

// enrolling lets one enrolment happen at a time, since a token works only once.
var enrolling sync.Mutex

// Enrol has the server trust the connection's certificate, and reports whether it did not before.
func Enrol(ctx context.Context, spec Spec) (enrolled bool, err error) {
	enrolling.Lock()
	defer enrolling.Unlock()
	s, err := open(ctx, spec)
	if err != nil {
		return false, err
	}
	defer s.Close()
	info, err := s.Info(ctx)
	if err != nil || info.Auth == "trusted" {
		return false, err
	}
	path, request := "certificates", api.CertificatesPost{Type: api.CertificateTypeClient, Password: cmp.Or(spec.Token, spec.Password)} //nolint:staticcheck // LXD 5.0 takes both in this field
	if token, err := shared.CertificateTokenDecode(spec.Token); err == nil {
		if request.Name = token.ClientName; Has(info, "explicit_trust_token") {
			request.Password, request.TrustToken = "", spec.Token //nolint:staticcheck // as above
		}
		if token.Type != "" {
			path = "auth/identities/tls"
		}
	}
	if err := s.Do(ctx, Request{Method: http.MethodPost, Path: path, Body: request}); api.StatusErrorCheck(err, http.StatusNotImplemented) {
		return false, fmt.Errorf("%s takes no passwords, as no LXD 6 does; give the connection the `token` that `lxc config trust add` prints there", s.spec.Address)
	} else if err != nil {
		return false, fmt.Errorf("%s refused to enrol the certificate: %w; the password may be wrong, or the token used or expired", s.spec.Address, err)
	}
	return true, nil
}

func open(ctx context.Context, spec Spec) (*Server, error) {
	spec, err := spec.resolve()
	if err != nil {
		return nil, err
	}
	l := &link{spec: spec}
	pin := strings.ToLower(strings.ReplaceAll(spec.ServerFingerprint, ":", ""))
	args := &lxd.ConnectionArgs{UserAgent: "trueup", SkipGetServer: true, TransportWrapper: func(t *http.Transport) lxd.HTTPTransporter {
		l.transport = t
		// A pool keeps a new connection unused if an older one comes free first. LXD's socket accepts nobody else, trueup
		// included, until the latest connection has sent something. So only those over TLS, which cost more to make, are kept.
		t.DisableKeepAlives = spec.Address == ""
		t.MaxIdleConnsPerHost = 16
		if pin != "" {
			pinCertificate(t.TLSClientConfig, pin)
		}
		return adjusted{t}
	}}
	var client lxd.InstanceServer
	if spec.Address == "" {
		client, err = lxd.ConnectLXDUnixWithContext(ctx, spec.Socket, args)
	} else {
		if spec.Token != "" {
			token, err := shared.CertificateTokenDecode(spec.Token)
			if err != nil {
				return nil, errors.New("the `token` is not one that `lxc config trust add` prints")
			}
			if spec.ServerCert == "" {
				pin = cmp.Or(pin, token.Fingerprint)
			}
		}
		if err := cmp.Or(read(spec.Cert, &args.TLSClientCert), read(spec.Key, &args.TLSClientKey)); err != nil {
			return nil, fmt.Errorf("cannot connect to %s: %w; set `cert` and `key` to a client's pair, which `lxc remote add` or `openssl req -x509` makes", spec.Address, err)
		}
		if err := read(spec.ServerCert, &args.TLSServerCert); err != nil {
			return nil, fmt.Errorf("cannot connect to %s: %w; `server_cert` is a copy of server.crt in that server's LXD folder", spec.Address, err)
		}
		client, err = lxd.ConnectLXDWithContext(ctx, spec.Address, args)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", l.Place(), err)
	}
	l.client = client.(*lxd.ProtocolLXD)
	return &Server{link: l, Project: api.ProjectDefaultName}, nil
}

func read(path string, into *string) error {
	if path == "" {
		return nil
	}
	data, err := readSettings(path)
	*into = string(data)
	return err
}

// pinCertificate accepts exactly one certificate, in place of any that an authority has signed.
func pinCertificate(config *tls.Config, fingerprint string) {
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if got := shared.CertFingerprint(state.PeerCertificates[0]); got != fingerprint {
			return fmt.Errorf("the server's certificate has the fingerprint %s, not %s", got, fingerprint)
		}
		return nil
	}
}

// adjusted is a transport in the form in which the client takes one back.
type adjusted struct{ inner *http.Transport }

func (a adjusted) Transport() *http.Transport { return a.inner }

func (a adjusted) RoundTrip(request *http.Request) (*http.Response, error) {
	return a.inner.RoundTrip(request)
}

// ImageServer opens a public server of images, for as long as ctx lasts. The certificate is PEM, or empty for the system's authorities.
func ImageServer(ctx context.Context, address, protocol, certificate string) (lxd.ImageServer, error) {
	args := &lxd.ConnectionArgs{UserAgent: "trueup", TLSServerCert: certificate, HTTPClient: &http.Client{}}
	if protocol == "lxd" {
		return lxd.ConnectPublicLXDWithContext(ctx, address, args)
	}
	server, err := lxd.ConnectSimpleStreams(address, args)
	if err != nil {
		return nil, err
	}
	// This client takes no context, so its connections are closed under it.
	transport := args.HTTPClient.Transport.(*http.Transport)
	transport.DialTLSContext, transport.DialContext = nil, func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() }) // it has usually been closed already
		}
		return conn, err
	}
	return server, nil
}

// Place is the server's address, or its socket.
func (l *link) Place() string { return cmp.Or(l.spec.Address, l.spec.Socket) }

// Close releases the connections of all the server's projects.
func (l *link) Close() { l.transport.CloseIdleConnections() }

// In gives another project of the server.
func (s *Server) In(project string) *Server { return &Server{link: s.link, Project: project} }

// Client gives LXD's own client, for what Server does not offer. It takes every API extension for granted: ask Info.
func (s *Server) Client(ctx context.Context) lxd.InstanceServer {
	return s.client.WithContext(ctx).UseProject(s.Project)
}

// Info describes the server, which is asked once. Its Config is as of then.
func (s *Server) Info(ctx context.Context) (*api.Server, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.info == nil {
		info := &api.Server{}
		if _, err := s.In("").Get(ctx, "", info); err != nil {
			return nil, err
		}
		s.info = info
	}
	return s.info, nil
}
