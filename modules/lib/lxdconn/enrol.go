package lxdconn

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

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
