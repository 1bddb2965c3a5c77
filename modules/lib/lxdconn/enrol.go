package lxdconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

// ErrUnenrolled is the error of a connection that the server will trust once Enrol has been called.
var ErrUnenrolled = errors.New("the server does not trust the connection's certificate yet")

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
	if err != nil || isTrusted(info) {
		return false, err
	}
	err = s.Do(ctx, enrolRequest(spec, info))
	if api.StatusErrorCheck(err, http.StatusNotImplemented) {
		return false, s.takesNoPassword()
	}
	if err != nil {
		return false, fmt.Errorf("%s refused to enrol the certificate: %w; the password may be wrong, or the token used or expired", s.spec.Address, err)
	}
	return true, nil
}

// takesNoPassword is the answer of Incus, and of LXD from 6 on.
func (s *Server) takesNoPassword() error {
	return fmt.Errorf("%s takes no passwords; give the connection the `token` that `%s config trust add` prints there",
		s.spec.Address, s.Product().Client)
}

func isTrusted(info *api.Server) bool { return info.Auth == "trusted" }

// enrolRequest presents the connection's token or password in the way that the server takes it.
//
//nolint:staticcheck // LXD 5.0 takes both in the field Password
func enrolRequest(spec Spec, info *api.Server) Request {
	body := &api.CertificatesPost{Type: api.CertificateTypeClient, Password: cmp.Or(spec.Token, spec.Password)}
	request := Request{Method: http.MethodPost, Path: "certificates", Body: body}
	token, err := shared.CertificateTokenDecode(spec.Token)
	if err != nil { // the connection has a password
		return request
	}
	body.Name = token.ClientName
	if Has(info, "explicit_trust_token") || ProductOf(info) == Incus {
		body.Password = ""
		body.TrustToken = spec.Token
	}
	if token.Type != "" {
		request.Path = "auth/identities/tls"
	}
	return request
}
