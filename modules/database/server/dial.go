package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/account"
	"github.com/trueup-dev/trueup/modules/lib/regular"
)

// ConnectLimit bounds the time from dialling a server to having logged in.
const ConnectLimit = 20 * time.Second

const maxPEM = 4 << 20

// Dial reaches the server. It is the drivers' dialler, and ignores the address that they give.
func (s *Server) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if s.Host != "" {
		return new(net.Dialer).DialContext(ctx, "tcp", s.hostPort())
	}
	path, err := s.findSocket()
	if err != nil {
		return nil, err
	}
	dial := func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) }
	if !s.product.PeerAuthentication || os.Geteuid() != 0 {
		return dial()
	}
	peer, err := new(account.Directory).User(ctx, s.User)
	if err != nil {
		return nil, err
	}
	if peer == nil || peer.Name != s.User {
		return dial()
	}
	return dialAs(peer.UID, dial)
}

func (s *Server) findSocket() (string, error) {
	paths := s.product.Sockets(s.Connection)
	for _, path := range paths {
		_, err := os.Stat(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return path, err
		}
	}
	return "", fmt.Errorf("there is no socket at %s; install and start the server, or declare a %s connection that says where it is",
		strings.Join(paths, " or "), s.product.Type)
}

// Encrypts reports whether the connection uses TLS.
func (s *Server) Encrypts() bool {
	switch {
	case s.Host == "":
		return false
	case s.TLS != "":
		return s.TLS != "none"
	}
	return !s.isLocal() || s.files() != nil
}

// TLSConfig is nil for a connection that does not use TLS.
func (s *Server) TLSConfig() (*tls.Config, error) {
	if !s.Encrypts() {
		return nil, nil
	}
	config := &tls.Config{ServerName: s.Host, InsecureSkipVerify: s.TLS == "unverified"}
	if s.CA != "" {
		authorities, err := regular.Read(s.CA, maxPEM)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("the connection's `ca`, %s, holds no PEM certificate", s.CA)
		}
	}
	if s.Cert != "" {
		pair, err := tls.LoadX509KeyPair(s.Cert, s.Key)
		if err != nil {
			return nil, fmt.Errorf("the client certificate %s: %w", s.Cert, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// AdviseOnTLS adds the remedy to the error of a certificate that is not trusted.
func AdviseOnTLS(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w; give the connection the `ca` of the server's certificate, and a `host` that it names", err)
	}
	return err
}
