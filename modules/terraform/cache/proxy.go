package cache

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/cache"
	"github.com/trueup-dev/trueup/modules/lib/download"
)

// ticketLife is how long the addresses of a package's files work.
const ticketLife = time.Hour

// Proxy answers the provider registry protocol for some registries, below /SECRET/HOST/.
type Proxy struct {
	cache  *Cache
	hosts  []string
	secret string
	// life bounds downloads, which outlast the request that started them since others may be waiting.
	life context.Context
	// signingKey makes tickets. Init sends no credentials for a package's files, so their addresses are the proof that it may have them.
	signingKey string
	mux        *http.ServeMux
	// served holds the release of each Package whose zip has been sent.
	served sync.Map
	// beforeVersions is called at each request for a list of versions, which init makes before it installs anything.
	beforeVersions func()

	requests, refused, failures, archives atomic.Int64
}

func newProxy(life context.Context, c *Cache, hosts []string, secret string) *Proxy {
	p := &Proxy{
		cache:          c,
		hosts:          hosts,
		secret:         secret,
		life:           life,
		signingKey:     rand.Text(),
		mux:            http.NewServeMux(),
		beforeVersions: func() {},
	}
	p.handle("providers/{namespace}/{type}/versions", p.versions)
	p.handle("providers/{namespace}/{type}/{version}/download/{os}/{arch}", p.release)
	p.handle("files/{key}/{expiry}/{mac}/{name}", p.file)
	p.handle("modules/{rest...}", p.modules)
	return p
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.mux.ServeHTTP(w, r) }

// admits checks the secret, in constant time.
func (p *Proxy) admits(w http.ResponseWriter, secret string) bool {
	if hmac.Equal([]byte(digest(secret)), []byte(digest(p.secret))) {
		return true
	}
	p.refused.Add(1)
	http.Error(w, "the cache's token is wrong", http.StatusForbidden)
	return false
}

// handle routes a path below a registry.
func (p *Proxy) handle(path string, serve func(http.ResponseWriter, *http.Request) error) {
	p.mux.HandleFunc("GET /{secret}/{host}/"+path, func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if !p.admits(w, r.PathValue("secret")) {
			return
		}
		if !slices.Contains(p.hosts, r.PathValue("host")) {
			http.Error(w, "the cache does not front that registry", http.StatusNotFound)
			return
		}
		if err := serve(w, r); err != nil {
			p.sendError(w, r, err)
		}
	})
}

// sendError passes on an origin's refusal or its plea to wait. Any other error is a bad gateway.
func (p *Proxy) sendError(w http.ResponseWriter, r *http.Request, err error) {
	code := refusal(err)
	if code != 0 {
		http.Error(w, err.Error(), code)
		return
	}
	if r.Context().Err() != nil {
		return
	}
	p.failures.Add(1)
	p.cache.warn("%v", err)
	code = http.StatusBadGateway
	status, ok := errors.AsType[*download.StatusError](err)
	if ok && status.RetryAfter != "" {
		code = status.Code
		w.Header().Set("Retry-After", status.RetryAfter)
	}
	http.Error(w, err.Error(), code)
}

// requested gives the provider that a request's path names, and reports whether that is a valid address.
func requested(r *http.Request) (Provider, bool) {
	p := Provider{
		Host:      r.PathValue("host"),
		Namespace: strings.ToLower(r.PathValue("namespace")),
		Type:      strings.ToLower(r.PathValue("type")),
	}
	// "-" is the namespace of a provider in a state from before there were namespaces.
	validNamespace := isName(p.Namespace) || p.Namespace == "-"
	return p, validNamespace && isName(p.Type)
}

func sendJSON(w http.ResponseWriter, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(body) // A client that has gone needs no answer.
}

func (p *Proxy) versions(w http.ResponseWriter, r *http.Request) error {
	provider, ok := requested(r)
	if !ok {
		http.NotFound(w, r)
		return nil
	}
	p.beforeVersions()
	a, err := p.cache.versions(r.Context(), provider, r.Header.Get("Authorization"))
	if err != nil {
		return err
	}
	sendJSON(w, a.Body)
	return nil
}

// release passes on the origin's answer whole, but for the addresses of the three files.
func (p *Proxy) release(w http.ResponseWriter, r *http.Request) error {
	provider, ok := requested(r)
	pkg := Package{provider, r.PathValue("version"), r.PathValue("os") + "_" + r.PathValue("arch")}
	if !ok || !isVersion(pkg.Version) || !isPlatform(pkg.Platform) {
		http.NotFound(w, r)
		return nil
	}
	a, err := p.cache.release(r.Context(), pkg, r.Header.Get("Authorization"))
	if err != nil {
		return err
	}
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(a.Body, &fields); err != nil {
		return err
	}
	expiry := strconv.FormatInt(time.Now().Add(ticketLife).Unix(), 10)
	// Relative to this request, so that it holds under any name or prefix by which the proxy is reached.
	ticket := fmt.Sprintf("../../../../../../files/%s/%s/%s/", a.Key, expiry, p.mac(a.Key, expiry))
	fields["download_url"] = jsontext.Value(strconv.Quote(ticket + pkg.zipName()))
	fields["shasums_url"] = jsontext.Value(strconv.Quote(ticket + "SHA256SUMS"))
	fields["shasums_signature_url"] = jsontext.Value(strconv.Quote(ticket + "SHA256SUMS.sig"))
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	sendJSON(w, body)
	return nil
}

func (p *Proxy) mac(key, expiry string) string {
	mac := hmac.New(sha256.New, []byte(p.signingKey))
	mac.Write([]byte(key + "/" + expiry))
	return hex.EncodeToString(mac.Sum(nil))
}

// redeem gives the release that a request's ticket is for, or nil if the ticket is forged or has expired.
func (p *Proxy) redeem(r *http.Request) *answer {
	key := r.PathValue("key")
	expiry := r.PathValue("expiry")
	until, _ := strconv.ParseInt(expiry, 10, 64) // What is no number has expired.
	genuine := hmac.Equal([]byte(r.PathValue("mac")), []byte(p.mac(key, expiry)))
	if !genuine || time.Now().Unix() >= until {
		return nil
	}
	return cache.Get[*answer](p.cache.path("answers", key))
}

// file serves one of a package's three files.
func (p *Proxy) file(w http.ResponseWriter, r *http.Request) error {
	release := p.redeem(r)
	name := r.PathValue("name")
	switch {
	case release == nil:
		p.refused.Add(1)
		http.Error(w, "this address has expired, or never worked; run init again", http.StatusForbidden)
	case name == "SHA256SUMS":
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(release.Sums))
	case name == "SHA256SUMS.sig":
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(release.Signature))
	default:
		return p.archive(w, r, release)
	}
	return nil
}

func (p *Proxy) archive(w http.ResponseWriter, r *http.Request, release *answer) error {
	e, done, err := p.cache.entry(release.SHA256)
	if err != nil {
		return err
	}
	defer done()
	path, err := p.cache.archive(p.life, e, release)
	if err != nil {
		return err
	}
	if r.Method == http.MethodGet {
		p.archives.Add(1)
	}
	if !p.cache.shared() {
		p.served.Store(release.Package, release)
	}
	w.Header().Set("Content-Type", "application/zip")
	http.ServeFile(w, r, path)
	return nil
}

// modules sends the client on to wherever the origin says that its modules are.
func (p *Proxy) modules(w http.ResponseWriter, r *http.Request) error {
	base, err := p.cache.service(r.Context(), r.PathValue("host"), modulesService, r.Header.Get("Authorization"))
	if err != nil {
		return err
	}
	// The rest follows /SECRET/HOST/modules/, and keeps its escapes and its query.
	parts := strings.SplitN(r.URL.RequestURI(), "/", 5)
	http.Redirect(w, r, base+parts[len(parts)-1], http.StatusTemporaryRedirect)
	return nil
}

// front gives the services that lead a client to a proxy at base for a host's providers, and to the origin for all else.
// A public registry offers only modules besides, and needs no credentials, so nobody has to ask it anything in advance.
func (c *Cache) front(ctx context.Context, host, base, auth string) ([]block, error) {
	providers := attribute(providersService, base+"/"+host+"/providers/")
	overridden := false
	if !c.shared() {
		_, overridden = c.Settings.find("host", host)
	}
	if isPublic(host) && !overridden {
		return []block{attribute(modulesService, base+"/"+host+"/modules/"), providers}, nil
	}
	services, err := c.services(ctx, host, auth)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(services, func(b block) bool { return b.keys[0] == providersService })
	if i < 0 {
		return nil, fmt.Errorf("%s offers no providers", host)
	}
	services[i] = providers
	return services, nil
}

func isPublic(host string) bool { return host == OpenTofuRegistry || host == TerraformRegistry }
