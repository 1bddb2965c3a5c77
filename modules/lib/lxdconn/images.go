package lxdconn

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"

	lxdclient "github.com/canonical/lxd/client"
)

// PublicServer opens the public images of an LXD or Incus server, for as long as ctx lasts. The certificate is PEM, or
// empty for the system's authorities.
func PublicServer(ctx context.Context, address, certificate string) (lxdclient.ImageServer, error) {
	return lxdclient.ConnectPublicLXDWithContext(ctx, address, &lxdclient.ConnectionArgs{UserAgent: userAgent, TLSServerCert: certificate})
}

// Stream is PublicServer for a simplestreams server. It shows the images that are published for a product.
func (p *Product) Stream(ctx context.Context, address, certificate string) (lxdclient.ImageServer, error) {
	var transport *http.Transport
	args := &lxdclient.ConnectionArgs{UserAgent: userAgent, TLSServerCert: certificate, HTTPClient: &http.Client{}}
	args.TransportWrapper = func(inner *http.Transport) lxdclient.HTTPTransporter {
		transport = inner
		if p == Incus {
			return incusStream{wrappedTransport{inner}}
		}
		return wrappedTransport{inner}
	}
	server, err := lxdclient.ConnectSimpleStreams(address, args)
	if err != nil {
		return nil, err
	}
	// The listings have a copy of the HTTP client. This one downloads, and must have a plain transport.
	args.HTTPClient.Transport = transport
	// This client takes no context, so its connections are closed under it.
	transport.DialTLSContext = nil
	transport.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() }) // it has usually been closed already
		return conn, nil
	}
	return server, nil
}

// incusStream shows a stream to LXD's client as Incus sees it. The two read the same listings, but each only the files
// whose type starts with its own name, as in incus.tar.xz. So it exchanges those names.
type incusStream struct{ wrappedTransport }

func (s incusStream) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := s.inner.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	listing, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	fileType := regexp.MustCompile(`"ftype"\s*:\s*"(lxd|incus)`)
	exchange := strings.NewReplacer("incus", "lxd", "lxd", "incus")
	listing = fileType.ReplaceAllFunc(listing, func(found []byte) []byte { return []byte(exchange.Replace(string(found))) })
	response.Body = io.NopCloser(bytes.NewReader(listing))
	response.ContentLength = int64(len(listing))
	return response, nil
}
