package testbed

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Kubernetes is a kube-apiserver with its etcd, and no controllers.
type Kubernetes struct {
	URL string
	// Authority issued its certificate, and it accepts the clients that Authority issues.
	Authority *Authority
	// AdminToken may do anything. GuestToken is known, and has no rights.
	AdminToken, GuestToken string
}

// StartKubernetes starts an API server, and stops it when the test ends.
func StartKubernetes(t testing.TB) *Kubernetes {
	t.Helper()
	dir := t.TempDir()
	store := "http://" + FreeAddress(t)
	peer := "http://" + FreeAddress(t)
	address := FreeAddress(t)
	k := &Kubernetes{
		URL:        "https://" + address,
		Authority:  NewAuthority(t),
		AdminToken: "admin-token",
		GuestToken: "guest-token",
	}
	Serve(t, "etcd", "--data-dir", dir+"/etcd", "--unsafe-no-fsync", "--log-level", "error",
		"--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	cert, key := k.Authority.Issue(t, "kube-apiserver")
	Write(t, dir+"/tokens.csv", k.AdminToken+",admin,1,system:masters\n"+k.GuestToken+",guest,2\n", 0o600)
	_, port, err := net.SplitHostPort(address)
	Must(t, err)
	// It will not advertise a loopback address, and with no reconciler it never uses the one it is given.
	server := Serve(t, "kube-apiserver", "--etcd-servers", store, "--bind-address", "127.0.0.1", "--secure-port", port,
		"--advertise-address", "192.0.2.1", "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "198.51.100.0/24",
		"--cert-dir", dir, "--tls-cert-file", cert, "--tls-private-key-file", key, "--client-ca-file", k.Authority.File,
		"--token-auth-file", dir+"/tokens.csv", "--authorization-mode", "RBAC",
		"--service-account-issuer", k.URL, "--service-account-key-file", cert, "--service-account-signing-key-file", key)
	// It has nothing to save, and takes long to stop gracefully.
	t.Cleanup(func() { _ = server.Process.Kill() })
	Eventually(t, 2*time.Minute, "kube-apiserver", func() bool {
		status, _ := k.Call(t, http.MethodGet, "/readyz", "")
		return status == http.StatusOK
	})
	return k
}

// Call makes a request as the administrator, with a body in JSON. The status is zero if there is no answer.
func (k *Kubernetes) Call(t testing.TB, method, path, body string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, k.URL+path, strings.NewReader(body))
	Must(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + k.AdminToken}, "Content-Type": {"application/json"}}
	request.Close = true
	response, err := k.Authority.Transport().RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Must(t, err)
	return response.StatusCode, string(text)
}
