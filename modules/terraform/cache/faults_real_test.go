//go:build real

package cache_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
	"github.com/trueup-dev/trueup/modules/terraform/cache"
	"github.com/trueup-dev/trueup/modules/terraform/registrytest"
)

var nullZip = registrytest.ZipPath("null", "1.0.0", cache.Native)

func TestRealOutage(t *testing.T) {
	withBoth(t, func(b *bed) {
		want := b.cached(b.Stack("", "null"))
		b.Down()
		testbed.Equal(b.T, "with a lock file", b.cached(b.locked(want, "null")), want)
		testbed.Equal(b.T, "without one", b.cached(b.Stack("", "null")), want)
		testbed.Must(b.T, os.RemoveAll(b.cacheDir+"/terraform/verified"))
		testbed.Equal(b.T, "when init verifies the signature again", b.cached(b.Stack("", "null")), want)
		b.fails("trueup: cannot get acme/other/versions", b.through(b.plainArgv(b.Stack("", "other"))...)...)
	})
}

func TestRealWrongChecksumAndSignature(t *testing.T) {
	withBoth(t, func(b *bed) {
		dir := b.Stack("", "null")
		for _, c := range []struct{ path, complaint string }{{nullZip, "not the declared"}, {"/files/null_1.0.0_SHA256SUMS.sig", "signature"}} {
			good := b.Replace(c.path, registrytest.Stub(b.T, "null", "6.6.6"))
			b.fails(c.complaint, b.through(b.plainArgv(dir)...)...)
			testbed.Equal(b.T, "the lock file", b.lock(dir), "no lock file")
			testbed.Equal(b.T, "unpacked copies", b.copies(dir, b.cacheDir), 0)
			b.Replace(c.path, good)
		}
		testbed.Equal(b.T, "once the origin is right", b.cached(dir), b.plain(b.Stack("", "null")))
	})
}

func TestRealDamagedStore(t *testing.T) {
	withBoth(t, func(b *bed) {
		first := b.Stack("", "null")
		want := b.cached(first)
		program := b.linked(first, "1.0.0")
		intact := testbed.Tree(b.T, filepath.Dir(program))
		overwrite := func(pattern string) {
			paths, _ := filepath.Glob(b.cacheDir + pattern)
			testbed.Equal(b.T, pattern+" is there to be damaged", paths != nil, true)
			for _, path := range paths {
				testbed.Write(b.T, path, "damaged", 0o755)
			}
		}
		for name, damage := range map[string]func(){
			"an altered program":       func() { overwrite("/store/*/null_*/*") },
			"a stray file":             func() { testbed.Write(b.T, filepath.Dir(program)+"/stray", "", 0o644) },
			"a program that won't run": func() { testbed.Must(b.T, os.Chmod(program, 0o644)) },
			"everything": func() {
				overwrite("/store/*/null_*/*")
				overwrite("/store/*/content")
				overwrite("/terraform/answers/*")
			},
			"no store": func() { testbed.Must(b.T, os.RemoveAll(b.cacheDir+"/store")) },
		} {
			for _, dir := range []string{first, b.Stack("", "null")} {
				damage()
				testbed.Equal(b.T, name, b.cached(dir), want)
				testbed.Equal(b.T, name, testbed.Tree(b.T, filepath.Dir(b.linked(dir, "1.0.0"))), intact)
			}
		}
		overwrite("/store/*/null_*/*")
		testbed.Run(b.T, b.through(b.binary, "-chdir="+first, "version")...)
		testbed.Equal(b.T, "after a command other than init", testbed.Tree(b.T, filepath.Dir(program)), intact)
	})
}

func TestRealKillDuringADownload(t *testing.T) {
	withBoth(t, func(b *bed) {
		// The first init leaves hashes to remember, so that the killed one has a stand-in lock file.
		b.cached(b.Stack("", "null"))
		archive := registrytest.Real(b.T, "null", "3.0.0")
		b.Publish("null", "3.0.0", archive)
		want, dir := b.plain(b.Stack("", "null")), b.Stack("", "null")
		b.Hook(func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasSuffix(r.URL.Path, ".zip") {
				return false
			}
			w.Header().Set("Content-Length", strconv.Itoa(len(archive)))
			_, _ = w.Write(archive[:len(archive)/2])
			<-r.Context().Done()
			return true
		})
		cmd := testbed.Command(b.Context(), b.through(b.plainArgv(dir)...)...)
		pipe, err := cmd.StdoutPipe()
		testbed.Must(b.T, err)
		testbed.Must(b.T, cmd.Start())
		testbed.Eventually(b.T, time.Minute, "half a download", func() bool {
			staged, _ := filepath.Glob(b.cacheDir + "/store/*/.content*")
			return len(staged) == 1 && len(testbed.Read(b.T, staged[0])) > len(archive)/3
		})
		testbed.Must(b.T, cmd.Process.Kill())
		for lines := bufio.NewScanner(pipe); lines.Scan(); { // until init has ended too
		}
		_ = cmd.Wait()
		if _, err := os.Stat(filepath.Join(dir, cache.LockFile)); err == nil {
			b.Error("the killed run has left a lock file")
		}
		resumed := make(chan string, 100)
		b.Hook(func(_ http.ResponseWriter, r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, ".zip") {
				resumed <- r.Header.Get("Range")
			}
			return false
		})
		testbed.Equal(b.T, "the lock file", b.cached(dir), want)
		b.linked(dir, "3.0.0")
		testbed.Equal(b.T, "the download was resumed", <-resumed != "", true)
		testbed.Equal(b.T, "private files left", names(b.T, b.cacheDir+"/terraform/scratch"), "")
	})
}

func TestRealCleanSparesWhatStacksLinkTo(t *testing.T) {
	withBoth(t, func(b *bed) {
		dir := b.Stack("", "null")
		want := b.cached(dir)
		clean := func() { testbed.Run(b.T, testbed.Trueup(b.T), "cache", "clean", "--older-than", "0s") }
		clean()
		b.linked(dir, "1.0.0")
		other := b.locked(want, "null")
		b.cached(other)
		testbed.Equal(b.T, "downloads", b.Downloads(), 1)
		testbed.Must(b.T, os.RemoveAll(dir))
		testbed.Must(b.T, os.RemoveAll(other))
		clean()
		testbed.Equal(b.T, "the store, once no stack is left", names(b.T, b.cacheDir+"/store"), "")
		testbed.Equal(b.T, "the next init", b.cached(b.Stack("", "null")), want)
	})
}

func TestRealServe(t *testing.T) {
	withBoth(t, func(b *bed) {
		const token = "0123456789abcdef"
		b.Admit("alice")
		address := testbed.FreeAddress(b.T)
		server := testbed.Serve(b.T, "TRUEUP_CACHE_TOKEN="+token, testbed.Trueup(b.T), "cache", "serve", "--listen", address, "--registry", b.Host, "--tls-cert", b.CertFile, "--tls-key", b.KeyFile)
		testbed.Eventually(b.T, 10*time.Second, "the server", func() bool { code, _ := fetch(b.T, "https://"+address+"/healthz", ""); return code == http.StatusOK })
		as := func(user string) {
			testbed.Write(b.T, b.home+"/.terraformrc", fmt.Sprintf("credentials %q { token = %q }", b.Host, user), 0o600)
		}
		as("alice")
		body := fmt.Sprintf("module \"m\" { source = \"%s/acme/greeting/null\" }", b.Host)
		want := b.plain(b.Stack(body, "null"))
		b.fails("refuses the token", testbed.Trueup(b.T), "cache", "config", "https://"+address)
		testbed.Write(b.T, b.home+"/.terraform.d/trueup.tfrc", testbed.Run(b.T, testbed.Trueup(b.T), "cache", "config", "https://"+address, "--token", token), 0o600)
		for range 2 {
			testbed.Equal(b.T, "through the server", b.plain(b.Stack(body, "null")), want)
		}
		b.Setenv("TRUEUP_CACHE_DIR", b.TempDir())
		testbed.Equal(b.T, "through a cache of the client's own, and then the server", b.cached(b.Stack(body, "null")), want)
		testbed.Equal(b.T, "downloads", b.Downloads(), 2)
		as("mallory")
		b.fails("authentication credentials", b.plainArgv(b.Stack("", "null"))...)
		b.Down()
		as("alice")
		testbed.Equal(b.T, "in an outage", b.plain(b.Stack("", "null")), want)
		testbed.Must(b.T, server.Process.Signal(syscall.SIGTERM))
		testbed.Must(b.T, server.Wait())
	})
}

// terminal gives the two ends of a new pseudo-terminal.
func terminal(t *testing.T) (master, slave *os.File) {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	testbed.Must(t, err)
	testbed.Must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	testbed.Must(t, err)
	slave, err = os.OpenFile(fmt.Sprint("/dev/pts/", n), os.O_RDWR|syscall.O_NOCTTY, 0)
	testbed.Must(t, err)
	t.Cleanup(func() { _, _ = master.Close(), slave.Close() })
	return master, slave
}

func TestRealSignalsArriveOnce(t *testing.T) {
	registrytest.New(t)
	t.Setenv("TRUEUP_CACHE_DIR", t.TempDir())
	for _, name := range []string{"typed", "to the group", "to the process"} {
		log := t.TempDir() + "/log"
		testbed.Write(t, log, "", 0o600)
		// It spins, so that it handles each signal before a second could merge with it.
		script := `trap 'echo INT >>$0' INT; trap 'exit 7' TERM; read -r word; echo "$word" >>$0; while :; do :; done`
		cmd := exec.CommandContext(t.Context(), testbed.Trueup(t), "cache", "run", "sh", "-c", script, log)
		cmd.Stdin, cmd.SysProcAttr = strings.NewReader("hello\n"), &syscall.SysProcAttr{Setsid: true, Setctty: name == "typed"}
		master, slave := terminal(t)
		if name == "typed" {
			cmd.Stdin = slave
			_, _ = master.WriteString("hello\n")
		}
		testbed.Must(t, cmd.Start())
		testbed.Eventually(t, 10*time.Second, "its input", func() bool { return testbed.Read(t, log) != "" })
		switch name {
		case "typed":
			_, _ = master.WriteString("\x03")
		case "to the group":
			testbed.Must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
		default:
			testbed.Must(t, cmd.Process.Signal(syscall.SIGINT))
		}
		testbed.Eventually(t, 10*time.Second, "the signal", func() bool { return strings.Contains(testbed.Read(t, log), "INT") })
		time.Sleep(200 * time.Millisecond)
		testbed.Must(t, cmd.Process.Signal(syscall.SIGTERM))
		_ = cmd.Wait()
		testbed.Equal(t, name, fmt.Sprint(testbed.Read(t, log), cmd.ProcessState.ExitCode()), "hello\nINT\n7")
	}
	b := &bed{T: t}
	code, _ := b.try(testbed.Trueup(t), "cache", "run", "sh", "-c", "kill -KILL $$")
	testbed.Equal(t, "the exit code after a kill", code, 137)
	code, _ = b.try(testbed.Trueup(t), "cache", "run", "no-such-program")
	testbed.Equal(t, "the exit code of a missing program", code, 127)
}
