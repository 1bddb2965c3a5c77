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
		_, _ = io.Copy(io.MultiWriter(m, to), from) // Either end may hang up.
		_ = to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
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

func requestCount(n int) string {
	if n == 1 {
		return "1 request"
	}
	return fmt.Sprint(n, " requests")
}

// BenchmarkBundle counts what one host asks of a registry, and works out what 10,000 do.
func BenchmarkBundle(b *testing.B) {
	const (
		hosts = 10_000
		// interval is the seconds between two runs of a host.
		interval = 300
	)
	dir := b.TempDir()
	wire := &meter{}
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
	repository := "oci://" + wire.start(b, proxy.Host) + "/site"
	apply := trueup(b, "apply")
	count := func(work, reference string, most int) {
		proxy.Requests()
		bytes := measure(append(apply, reference)...)
		requests := len(proxy.Requests())
		measured := fmt.Sprintf("%s, %d bytes; 10,000 hosts: %d requests, %.1f MB",
			requestCount(requests), bytes, hosts*requests, float64(hosts*bytes)/1e6)
		result("A host pulls 20 files: "+work, measured, "at most "+requestCount(most), requests <= most)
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
	perSecond := float64(hosts*bytes) / interval
	measured := fmt.Sprintf("%d bytes; 10,000 hosts every 5 minutes: %.0f requests and %.0f kB a second, %.1f GB a day",
		bytes, float64(hosts)/interval, perSecond/1e3, perSecond*86400/1e9)
	figure("A host pulls 20 files: unchanged, with TLS", measured)
}
