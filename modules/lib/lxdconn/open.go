package lxdconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"

	lxdclient "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

const userAgent = "trueup"

// open prepares a client. It sends nothing.
func open(ctx context.Context, spec Spec) (*Server, error) {
	spec, err := spec.resolve()
	if err != nil {
		return nil, err
	}
	pinned, err := spec.pinnedFingerprint()
	if err != nil {
		return nil, err
	}
	conn := &connection{spec: spec}
	args := &lxdclient.ConnectionArgs{UserAgent: userAgent, SkipGetServer: true}
	args.TransportWrapper = func(transport *http.Transport) lxdclient.HTTPTransporter {
		conn.transport = transport
		// A pool keeps a new connection unused if an older one comes free first. LXD's socket accepts nobody else, trueup
		// included, until the latest connection has sent something. So only those over TLS, which cost more to make, are kept.
		transport.DisableKeepAlives = spec.Address == ""
		transport.MaxIdleConnsPerHost = 16
		if pinned != "" {
			pinCertificate(transport.TLSClientConfig, pinned)
		}
		return wrappedTransport{transport}
	}
	var client lxdclient.InstanceServer
	if spec.Address == "" {
		client, err = lxdclient.ConnectLXDUnixWithContext(ctx, spec.Socket, args)
	} else {
		if err := spec.loadCertificates(args); err != nil {
			return nil, err
		}
		client, err = lxdclient.ConnectLXDWithContext(ctx, spec.Address, args)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", conn.Place(), err)
	}
	conn.client = client.(*lxdclient.ProtocolLXD)
	return &Server{connection: conn, Project: api.ProjectDefaultName}, nil
}

// pinnedFingerprint gives the fingerprint that the server's certificate must have, if the spec or its token names one.
func (s Spec) pinnedFingerprint() (string, error) {
	declared := strings.ToLower(strings.ReplaceAll(s.ServerFingerprint, ":", ""))
	if s.Token == "" {
		return declared, nil
	}
	token, err := shared.CertificateTokenDecode(s.Token)
	if err != nil {
		return "", fmt.Errorf("the `token` is not one that `%s config trust add` prints", s.LikelyProduct().Client)
	}
	if s.ServerCert != "" {
		return declared, nil
	}
	return cmp.Or(declared, token.Fingerprint), nil
}

// loadCertificates reads the files that the spec names into args.
func (s Spec) loadCertificates(args *lxdclient.ConnectionArgs) error {
	cert, certErr := readPEM(s.Cert)
	key, keyErr := readPEM(s.Key)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return fmt.Errorf("cannot connect to %s: %w; set `cert` and `key` to a client's pair, which `%s remote add` or `openssl req -x509` makes",
			s.Address, err, s.LikelyProduct().Client)
	}
	serverCert, err := readPEM(s.ServerCert)
	if err != nil {
		return fmt.Errorf("cannot connect to %s: %w; `server_cert` is a copy of server.crt in that server's data folder", s.Address, err)
	}
	args.TLSClientCert = cert
	args.TLSClientKey = key
	args.TLSServerCert = serverCert
	return nil
}

// readPEM gives the text of a certificate or a key, which is empty if there is no path.
func readPEM(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	data, err := readSettings(path)
	return string(data), err
}

// pinCertificate accepts exactly one certificate, in place of any that an authority has signed.
func pinCertificate(config *tls.Config, fingerprint string) {
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		got := shared.CertFingerprint(state.PeerCertificates[0])
		if got != fingerprint {
			return fmt.Errorf("the server's certificate has the fingerprint %s, not %s", got, fingerprint)
		}
		return nil
	}
}

// wrappedTransport is a transport in the form in which LXD's client takes one back.
type wrappedTransport struct{ inner *http.Transport }

func (w wrappedTransport) Transport() *http.Transport { return w.inner }

func (w wrappedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return w.inner.RoundTrip(request)
}
