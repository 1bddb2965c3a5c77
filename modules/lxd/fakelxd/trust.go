package fakelxd

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

func (s *Server) addTrustRoutes() {
	s.route("GET /1.0/certificates", s.listCertificates)
	s.route("POST /1.0/certificates", s.addCertificate)
	s.route("GET /1.0/certificates/{fingerprint}", s.existingCertificate(s.getCertificate))
	s.route("PUT /1.0/certificates/{fingerprint}", s.existingCertificate(s.updateCertificate))
	s.route("DELETE /1.0/certificates/{fingerprint}", s.existingCertificate(s.deleteCertificate))
}

// findCertificate gives the index of a trusted certificate, or -1.
func (s *Server) findCertificate(fingerprint string) int {
	return slices.IndexFunc(s.certificates, func(entry api.Certificate) bool { return entry.Fingerprint == fingerprint })
}

// trusts reports whether a request came through the socket, or with a trusted certificate.
func (s *Server) trusts(r *request) bool {
	if r.TLS == nil {
		return true
	}
	presented := r.TLS.PeerCertificates
	return len(presented) > 0 && s.findCertificate(shared.CertFingerprint(presented[0])) >= 0
}

func (s *Server) existingCertificate(handle func(r *request, index int) (response, error)) handler {
	return func(r *request) (response, error) {
		index := s.findCertificate(r.PathValue("fingerprint"))
		if index < 0 {
			return response{}, notFound("Certificate not found")
		}
		return handle(r, index)
	}
}

func (s *Server) listCertificates(*request) (response, error) {
	return response{body: s.certificates}, nil
}

// addCertificate trusts the certificate in the request, or that of a client which knows the password.
func (s *Server) addCertificate(r *request) (response, error) {
	var post struct {
		api.Certificate
		Password string `json:"password"`
	}
	if err := r.decode(&post); err != nil {
		return response{}, err
	}
	entry := post.Certificate
	der, err := base64.StdEncoding.DecodeString(entry.Certificate)
	if err != nil {
		return response{}, badRequest("%v", err)
	}
	if !s.trusts(r) {
		knowsPassword := post.Password != "" && post.Password == s.config[passwordKey]
		if !knowsPassword || len(r.TLS.PeerCertificates) == 0 {
			return response{}, forbidden()
		}
		der = r.TLS.PeerCertificates[0].Raw
	}
	setCertificate(&entry, der)
	if s.findCertificate(entry.Fingerprint) >= 0 {
		return response{}, api.NewStatusError(http.StatusConflict, "Certificate already in trust store")
	}
	s.certificates = append(s.certificates, entry)
	return response{}, nil
}

func setCertificate(entry *api.Certificate, der []byte) {
	entry.Certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	entry.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(der))
}

func (s *Server) getCertificate(_ *request, index int) (response, error) {
	return response{body: s.certificates[index], etag: etagOf(s.certificates[index])}, nil
}

func (s *Server) updateCertificate(r *request, index int) (response, error) {
	var entry api.Certificate
	if err := r.decodeIfMatch(etagOf(s.certificates[index]), &entry); err != nil {
		return response{}, err
	}
	block, _ := pem.Decode([]byte(cmp.Or(entry.Certificate, s.certificates[index].Certificate)))
	if block == nil {
		return response{}, badRequest("Invalid certificate material")
	}
	setCertificate(&entry, block.Bytes)
	s.certificates[index] = entry
	return response{}, nil
}

func (s *Server) deleteCertificate(_ *request, index int) (response, error) {
	s.certificates = slices.Delete(s.certificates, index, index+1)
	return response{}, nil
}
