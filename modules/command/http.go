package command

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/download"
	"github.com/trueup-dev/trueup/modules/lib/lists"
	"github.com/trueup-dev/trueup/modules/lib/regular"
	"golang.org/x/net/http/httpguts"
)

const (
	maxRedirects = 10
	maxPEMFile   = 4 << 20
)

// httpSpec is the fields of an HTTP call, for a check and for a request. No message shows a header's value, a query or a body, which may be secret.
type httpSpec struct {
	HTTP     string            `json:"http"`
	Status   []int             `json:"status"`
	Method   string            `json:"method"`
	Headers  map[string]string `json:"headers"`
	Body     string            `json:"body"`
	Username string            `json:"username"`
	Password string            `json:"password"`
	CA       string            `json:"ca"`
	Cert     string            `json:"cert"`
	Key      string            `json:"key"`
	Insecure bool              `json:"insecure"`
	Proxy    bool              `json:"proxy"`

	// addressField is the field that HTTP comes from, if that has another name.
	addressField string
}

func (s *httpSpec) field() string { return cmp.Or(s.addressField, "http") }

func (s *httpSpec) checkRequest(c *modules.Checked) {
	address, err := url.Parse(s.HTTP)
	if err != nil || address.Hostname() == "" || !slices.Contains([]string{"http", "https"}, address.Scheme) {
		c.Refuse(s.field(), "it is not an address such as http://localhost:8080/health")
	}
	for _, name := range lists.SortedKeys(s.Headers) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(headerValue(s.Headers[name])) {
			c.Refuse("headers", "%q cannot be sent: a header's name is one word, and its value one line", name)
		}
	}
	if s.Insecure && s.CA != "" {
		c.Refuse("insecure", "with `insecure` nothing is verified against `ca`; keep one of them")
	}
	for _, path := range []string{s.CA, s.Cert, s.Key} {
		if path != "" {
			c.Prefers = append(c.Prefers, fileplan.Key(path))
			c.Probes = append(c.Probes, fileplan.Key(path))
		}
	}
}

// headerValue drops the line ending that a token has when it comes from a file.
func headerValue(text string) string { return strings.TrimSpace(text) }

// hostHeader is empty if the spec has none.
func (s *httpSpec) hostHeader() string {
	for name, value := range s.Headers {
		if strings.EqualFold(name, "Host") {
			return headerValue(value)
		}
	}
	return ""
}

// client makes a new connection for each try, or it might go on asking a process that is being replaced.
func (s *httpSpec) client() (*http.Client, error) {
	config, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, ForceAttemptHTTP2: true}
	if s.Proxy {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return &http.Client{Transport: transport, CheckRedirect: s.checkRedirect}, nil
}

func (s *httpSpec) tlsConfig() (*tls.Config, error) {
	named := url.URL{Host: s.hostHeader()}
	config := &tls.Config{InsecureSkipVerify: s.Insecure, ServerName: named.Hostname()}
	if s.CA != "" {
		authorities, err := readPEM("ca", s.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, modules.Fail("ca", "%s holds no PEM certificate", s.CA)
		}
	}
	if s.Cert == "" {
		return config, nil
	}
	certificate, certErr := readPEM("cert", s.Cert)
	key, keyErr := readPEM("key", cmp.Or(s.Key, s.Cert))
	if err := cmp.Or(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, modules.Fail("cert", "%s cannot be used: %v", s.Cert, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

func readPEM(field, path string) ([]byte, error) {
	text, err := regular.Read(path, maxPEMFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, modules.Lacks(field, fileplan.Key(path), path)
	}
	if err != nil {
		return nil, modules.Fail(field, "%v", err)
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

// checkRedirect stays at the first server. Another one would get the request's secrets, and its answer would say nothing of the first.
func (s *httpSpec) checkRedirect(next *http.Request, before []*http.Request) error {
	first := before[0].URL
	switch {
	case s.passes(next.Response.StatusCode):
		return http.ErrUseLastResponse
	case next.URL.Scheme != first.Scheme || !strings.EqualFold(next.URL.Host, first.Host):
		return fmt.Errorf("it redirects to another server, %s; check that address, or list %d in `status`",
			download.Display(next.URL.String()), next.Response.StatusCode)
	case len(before) > maxRedirects:
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	return nil
}

func (s *httpSpec) passes(status int) bool {
	if s.Status == nil {
		return status/100 == 2
	}
	return slices.Contains(s.Status, status)
}

func (s *httpSpec) request(ctx context.Context) (*http.Request, error) {
	method := http.MethodGet
	if s.Body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(s.Method, method), s.HTTP, strings.NewReader(s.Body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "trueup")
	for name, value := range s.Headers {
		request.Header.Set(name, headerValue(value))
	}
	request.Host = s.hostHeader()
	if s.Username != "" {
		request.SetBasicAuth(s.Username, s.Password)
	}
	return request, nil
}

// send makes one request. Its error is for unanswered to word.
func (s *httpSpec) send(ctx context.Context, client *http.Client) (*http.Response, error) {
	request, err := s.request(ctx)
	if err != nil {
		return nil, err
	}
	return client.Do(request)
}

// unexpected is the failure of an answer with the wrong status.
func (s *httpSpec) unexpected(code int) *modules.Failure {
	status := fmt.Sprint(code, " ", http.StatusText(code))
	status = strings.TrimSpace(status)
	if s.Status != nil {
		status += fmt.Sprintf(", which is not in `status` %v", s.Status)
	}
	return modules.Fail(s.field(), "%s answered %s", download.Display(s.HTTP), status)
}

// ask makes one request. It reads the body only as far as `contains` needs.
func (s *checkSpec) ask(ctx context.Context, client *http.Client) error {
	response, err := s.send(ctx, client)
	if err != nil {
		return s.unanswered(err)
	}
	defer response.Body.Close()
	address := download.Display(s.HTTP)
	if !s.passes(response.StatusCode) {
		return s.unexpected(response.StatusCode)
	}
	if s.Contains == "" {
		return nil
	}
	found, err := streamContains(io.LimitReader(response.Body, maxOutput), []byte(s.Contains))
	switch {
	case found:
		return nil
	case err != nil:
		return modules.Fail("contains", "the answer of %s broke off without the text of `contains`: %v", address, err)
	}
	return modules.Fail("contains", "the answer of %s lacks the text of `contains`", address)
}

// unanswered words the error of a request without the whole address, which Go puts in it.
func (s *httpSpec) unanswered(err error) *modules.Failure {
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		err = withAddress.Err
	}
	failure := modules.Fail(s.field(), "%s: %v", download.Display(s.HTTP), err)
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		failure.Advise("name its authority as `ca`")
	}
	return failure
}

// streamContains stops at the first match, so it also serves for a stream that never ends.
func streamContains(stream io.Reader, text []byte) (bool, error) {
	var window []byte
	chunk := make([]byte, 32<<10)
	for {
		n, err := stream.Read(chunk)
		window = append(window, chunk[:n]...)
		switch {
		case bytes.Contains(window, text):
			return true, nil
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil:
			return false, err
		}
		window = slices.Delete(window, 0, max(0, len(window)-len(text)))
	}
}
