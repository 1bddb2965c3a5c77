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

	lxd "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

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
