//go:build real

package bench

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// meter relays connections, and counts their bytes in both directions.
type meter struct {
	bytes atomic.Int64
	open  sync.WaitGroup
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes.Add(int64(len(p)))
	return len(p), nil
}

func (m *meter) start(b *testing.B, upstream string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(b, err)
	b.Cleanup(func() { listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(io.MultiWriter(m, to), from) // either end may hang up
		_ = to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", upstream)
			if err != nil {
				b.Error(err)
				return
			}
			m.open.Go(func() { relay(server, client) })
			m.open.Go(func() { relay(client, server) })
		}
	}()
	return listener.Addr().String()
}

// BenchmarkBundle counts what one host asks of a registry, and works out what 10,000 do.
func BenchmarkBundle(b *testing.B) {
	const hosts, interval = 10_000, 300
	dir, wire := b.TempDir(), &meter{}
	// The values are random, so that the files do not compress to nothing.
	publish := func(repository string) string {
		state := "resources:\n"
		for i := range 20 {
			text := ""
			for line := range 25 {
				text += fmt.Sprintf("setting_%d = %s\n", line, rand.Text())
			}
			testbed.Write(b, fmt.Sprintf("%s/site/files/%d", dir, i), text, 0o644)
			state += fmt.Sprintf("  f%d: {file: {path: %s/out-%[1]d, source: files/%[1]d}}\n", i, dir)
		}
		testbed.Write(b, dir+"/site/trueup.yaml", state, 0o644)
		return strings.TrimSpace(testbed.Run(b, trueup(b, "bundle", "push", dir+"/site", repository+":prod")...))
	}
	measure := func(argv ...string) int64 {
		wire.open.Wait()
		wire.bytes.Store(0)
		testbed.Run(b, argv...)
		testbed.Run(b, "cmp", dir+"/site/files/19", dir+"/out-19")
		wire.open.Wait()
		return wire.bytes.Load()
	}
	proxy := testbed.StartRegistryProxy(b, testbed.StartRegistry(b, testbed.RegistryOptions{}).Host)
	repository, apply := "oci://"+wire.start(b, proxy.Host)+"/site", trueup(b, "apply")
	count := func(work, reference string, most int) {
		proxy.Requests()
		bytes := measure(append(apply, reference)...)
		requests := len(proxy.Requests())
		result("A host pulls 20 files: "+work, fmt.Sprintf("%d requests, %d bytes; 10,000 hosts: %d requests, %.1f MB", requests, bytes, hosts*requests, float64(hosts*bytes)/1e6),
			fmt.Sprintf("at most %d requests", most), requests <= most)
	}
	publish(repository)
	count("the first time", repository+":prod", 4)
	count("unchanged", repository+":prod", 1)
	pinned := publish(repository)
	count("a new version", repository+":prod", 3)
	count("a cached digest", pinned, 0)

	secure := testbed.StartRegistry(b, testbed.RegistryOptions{TLS: true})
	b.Setenv("SSL_CERT_FILE", secure.CA)
	repository = "oci://" + wire.start(b, secure.Host) + "/site"
	publish(repository)
	measure(append(apply, repository+":prod")...)
	bytes := measure(append(apply, repository+":prod")...)
	result("A host pulls 20 files: unchanged, with TLS", fmt.Sprintf("%d bytes; 10,000 hosts every 5 minutes: %.0f requests and %.0f kB a second, %.1f GB a day",
		bytes, float64(hosts)/interval, float64(hosts*bytes)/interval/1e3, float64(hosts*bytes)*86400/interval/1e9), "none", true)
}
