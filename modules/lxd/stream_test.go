package lxd

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func sum(t testing.TB, paths ...string) string {
	hash := sha256.New()
	for _, path := range paths {
		hash.Write([]byte(testbed.Read(t, path)))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// stream is a simplestreams server with one image, under the aliases busybox/stable and debian/12.
type stream struct {
	*httptest.Server
	cert     string
	mu       sync.Mutex
	t        *testing.T
	image    testbed.Busybox
	products string
	// product is the ID of the one that it publishes for.
	product string
	// stall, if set, takes over the download of the root file system.
	stall http.HandlerFunc
}

func newStream(t *testing.T, image testbed.Busybox) *stream {
	s := &stream{t: t, product: testbed.DefaultProduct(), cert: filepath.Join(t.TempDir(), "stream.crt")}
	s.set(image, nil)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		image, products, stall := s.image, s.products, s.stall
		s.mu.Unlock()
		switch r.URL.Path {
		case "/streams/v1/index.json":
			_, _ = io.WriteString(w, `{"format": "index:1.0", "index": {"images": {"datatype": "image-downloads", "path": "images.json", "products": ["busybox"]}}}`)
		case "/images.json":
			_, _ = io.WriteString(w, products)
		case "/metadata.tar":
			http.ServeFile(w, r, image.Metadata)
		case "/rootfs.tar":
			if stall != nil {
				stall(w, r)
				return
			}
			http.ServeFile(w, r, image.Rootfs)
		default:
			http.NotFound(w, r)
		}
	}))
	s.StartTLS()
	t.Cleanup(s.Close)
	testbed.Write(t, s.cert, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})), 0o644)
	return s
}

func (s *stream) set(image testbed.Busybox, stall http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	item := func(kind, path string) string {
		info, err := os.Stat(path)
		testbed.Must(s.t, err)
		return fmt.Sprintf(`"ftype": %q, "path": %q, "sha256": %q, "size": %d`, kind, filepath.Base(path), sum(s.t, path), info.Size())
	}
	s.image, s.stall = image, stall
	s.products = fmt.Sprintf(`{"format": "products:1.0", "datatype": "image-downloads", "products": {"busybox": {"aliases": "busybox/stable,debian/12", "arch": %q,
		"os": "busybox", "release": "stable", "versions": {"20240101_00:00": {"items": {"metadata": {%s, "combined_rootxz_sha256": %q}, "root.tar.xz": {%s}}}}}}}`,
		strings.TrimSpace(testbed.Run(s.t, "uname", "-m")), item(s.product+".tar.xz", image.Metadata), sum(s.t, image.Metadata, image.Rootfs), item("root.tar.xz", image.Rootfs))
}

func (s *stream) publishFor(product string) {
	s.product = product
	s.set(s.image, nil)
}

// source is what stands in the docs for a public image server's quoted URL.
func (s *stream) source() string {
	return fmt.Sprintf("%q, certificate: %s", s.URL, s.cert)
}
