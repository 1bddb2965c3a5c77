package download_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/download"
)

var (
	payload = bytes.Repeat([]byte("0123456789abcdef"), 600_000)
	sum     = fmt.Sprintf("%x", sha256.Sum256(payload))
)

// TestMain lets the tests start this binary as a process that fetches.
func TestMain(m *testing.M) {
	if address := os.Getenv("FETCH"); address != "" {
		if _, err := download.Fetch(context.Background(), os.Getenv("INTO"), address, sum); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func fetcher(cache, address string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stdout = []string{"FETCH=" + address, "INTO=" + cache}, os.Stdout
	return cmd
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func whole(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(payload))
}

// requireStored fetches, and requires the right bytes with nothing staged beside them.
func requireStored(t *testing.T, cache, address string) {
	t.Helper()
	path, err := download.Fetch(t.Context(), cache, address, sum)
	if data, _ := os.ReadFile(path); err != nil || !bytes.Equal(data, payload) {
		t.Fatalf("got %d bytes, error %v", len(data), err)
	}
	requireNothingStaged(t, cache)
}

func requireNothingStaged(t *testing.T, cache string) {
	t.Helper()
	if left, _ := filepath.Glob(cache + "/store/*/.*~"); left != nil {
		t.Fatalf("left behind: %v", left)
	}
}

func TestTwentyProcessesDownloadOnce(t *testing.T) {
	var requests atomic.Int32
	cache, address := t.TempDir(), serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		whole(w, r)
	})
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if err := fetcher(cache, address).Run(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if requireStored(t, cache, address); requests.Load() != 1 {
		t.Fatalf("%d requests", requests.Load())
	}
}

func TestABrokenStreamIsResumed(t *testing.T) {
	download.StallLimit = 500 * time.Millisecond
	defer func() { download.StallLimit = time.Minute }()
	for name, c := range map[string]struct {
		first  http.HandlerFunc
		ranged bool
	}{
		"cut": {ranged: true, first: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", fmt.Sprint(len(payload)))
			_, _ = w.Write(payload[:100_000])
		}},
		"stalled, with no length": {ranged: true, first: func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(payload[:100_000])
			<-r.Context().Done()
		}},
		"429": {first: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) }},
	} {
		for _, honoursRanges := range []bool{true, false} {
			var requests atomic.Int32
			var ranged atomic.Bool
			requireStored(t, t.TempDir(), serve(t, func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) == 1 {
					c.first(w, r)
				} else if ranged.Store(ranged.Load() || r.Header.Get("Range") != ""); honoursRanges {
					whole(w, r)
				} else {
					_, _ = w.Write(payload)
				}
			}))
			if ranged.Load() != c.ranged {
				t.Errorf("%s: resumed is %v", name, ranged.Load())
			}
		}
	}
}

func TestAFailureLeavesNothing(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var requests atomic.Int32
	address := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1); r.URL.Path {
		case "/missing":
			http.NotFound(w, r)
		case "/wrong":
			_, _ = w.Write(payload[1:])
		default:
			_, _ = w.Write(payload[:5_000_000])
			interrupt()
		}
	})
	cache := t.TempDir()
	for _, c := range [][2]string{{"/missing", "404"}, {"/wrong", "not the declared"}, {"/halfway", "canceled"}} {
		if _, err := download.Fetch(ctx, cache, address+c[0], sum); err == nil || !strings.Contains(err.Error(), c[1]) || requests.Swap(0) != 1 {
			t.Errorf("%s gives %v", c[0], err)
		}
		requireNothingStaged(t, cache)
	}
}

func TestAKillAtAnyStepOrDamageIsRecoveredFrom(t *testing.T) {
	address := serve(t, whole)
	started := time.Now()
	if err := fetcher(t.TempDir(), address).Run(); err != nil {
		t.Fatal(err)
	}
	length, random := time.Since(started), rand.New(rand.NewPCG(1, 1))
	for round := range 30 {
		cache := t.TempDir()
		cmd := fetcher(cache, address)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Duration(random.Int64N(int64(length))))
		_, _ = cmd.Process.Kill(), cmd.Wait() // it may have ended by itself
		entry := filepath.Join(cache, "store", sum)
		if data, err := os.ReadFile(entry + "/content"); err == nil && !bytes.Equal(data, payload) {
			t.Fatalf("the store holds %d bytes", len(data))
		}
		if round%3 == 0 {
			_ = os.WriteFile(entry+"/content", []byte("damaged"), 0o600) // the entry may not exist yet
			_ = os.WriteFile(entry+"/.content.trueup~", []byte("damaged"), 0o600)
		}
		requireStored(t, cache, address)
	}
}

func TestCredentialsDoNotFollowARedirect(t *testing.T) {
	elsewhere := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if leaked := r.Header.Get("Authorization") + r.Referer(); leaked != "" {
			t.Errorf("the other host got %q", leaked)
		}
		whole(w, r)
	})
	origin := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hush" {
			t.Error("the origin got no password")
		}
		http.Redirect(w, r, elsewhere, http.StatusFound)
	})
	requireStored(t, t.TempDir(), strings.Replace(origin, "//", "//me:hush@", 1)+"/?token=hush")
}

func TestCleaningSparesWhatIsOpenOrLinked(t *testing.T) {
	cache := t.TempDir()
	requireStored(t, cache, serve(t, whole))
	entry, err := download.Open(cache, sum)
	link := cache + "/link"
	if err != nil || os.Symlink(entry.Path("content"), link) != nil {
		t.Fatal(err)
	}
	requireRemoved := func(when string, want int) {
		t.Helper()
		if removed, _, err := download.Clean(cache, 0); err != nil || len(removed) != want {
			t.Fatalf("%s, cleaning removes %v, error %v", when, removed, err)
		}
	}
	requireRemoved("while it is open", 0)
	if err := entry.Pin(link); err != nil {
		t.Fatal(err)
	}
	entry.Release()
	requireRemoved("while it is linked", 0)
	if err := os.Remove(link); err != nil {
		t.Fatal(err)
	}
	requireRemoved("once it is neither", 1)
}

func TestALongRetryAfterIsARefusal(t *testing.T) {
	var requests atomic.Int64
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "21600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := download.Fetch(t.Context(), t.TempDir(), address, sum)
	if err == nil || !strings.Contains(err.Error(), "429") || requests.Load() != 1 {
		t.Fatalf("after %d requests the error is %v", requests.Load(), err)
	}
}
