package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/parallel"
	"github.com/trueup-dev/trueup/modules/lib/progress"
)

// bootstrap is all that a host's shell does: it names its platform, takes the binary if it lacks that
// checksum, and runs it. It is one line with no single quote, so that any login shell passes it on.
// The shell stays, so that a server that kills what it started when the connection drops spares the run.
var bootstrap = strings.Join([]string{
	`set -e`,
	`d=${XDG_CACHE_HOME:-$HOME/.cache}/trueup`,
	`if [ "$(id -u)" = 0 ]; then d=/var/cache/trueup; fi`,
	`d=${TRUEUP_CACHE_DIR:-$d}/bin`,
	`echo; echo "trueup-host $(uname -sm)"`,
	`read -r sum size`,
	`[ -d "$d" ] || (umask 077; mkdir -p "$d")`,
	`case $(ls -ldn "$d") in drwx--[-S]---*) [ -O "$d" ];; *) false;; esac || { echo "$d must be a folder that only this user can use" >&2; exit 1; }`,
	`[ -x "$d/$sum/trueup" ] || { echo trueup-send; head -c "$size" > "$d/.$$"`,
	`if command -v sha256sum > /dev/null; then got=$(sha256sum < "$d/.$$"); else got=$(wc -c < "$d/.$$"); fi`,
	`case $got in "$sum"*|"$size") ;; *) rm "$d/.$$"; echo "the program did not arrive whole" >&2; exit 1;; esac`,
	`find "$d" -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -r {} + 2> /dev/null || true`,
	`chmod 700 "$d/.$$"; mkdir -p "$d/$sum"; mv "$d/.$$" "$d/$sum/trueup"; }`,
	`echo trueup-ready`,
	`"$d/$sum/trueup" agent`,
	`exit`,
}, "; ")

// binary is this program, built for some platform.
type binary struct {
	path, sum string
	size      int64
}

// binaries finds the binary for each platform, once.
type binaries struct {
	version string
	found   parallel.Memo[binary]
}

// goArchitectures gives Go's name for that of uname, where they differ.
var goArchitectures = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

func (b *binaries) forPlatform(ctx context.Context, uname string) (binary, error) {
	system, machine, _ := strings.Cut(strings.ToLower(uname), " ")
	platform := system + "_" + cmp.Or(goArchitectures[machine], machine)
	return b.found.Get(ctx, platform, func() (binary, error) { return b.find(ctx, platform) })
}

func (b *binaries) find(ctx context.Context, platform string) (found binary, err error) {
	found.path, err = os.Executable()
	if err != nil {
		return found, err
	}
	release := "trueup_" + strings.TrimPrefix(b.version, "v") + "_" + platform
	if platform != runtime.GOOS+"_"+runtime.GOARCH {
		found.path = filepath.Join(cmp.Or(os.Getenv("TRUEUP_BINARIES"), filepath.Dir(found.path)), release, "trueup")
	}
	f, err := os.Open(found.path)
	if os.IsNotExist(err) {
		return found, fmt.Errorf("it is %s, and %s is missing; unpack %s.tar.gz beside this program, or in $TRUEUP_BINARIES", platform, found.path, release)
	}
	if err != nil {
		return found, err
	}
	defer f.Close()
	found.sum, found.size, err = content.Hash(progress.With(ctx, func(string, string) {}), f)
	return found, err
}

// start takes the conversation with a host's shell to where the program runs.
func (b *binaries) start(ctx context.Context, w *wire) error {
	var own binary
	var chatter string
	for {
		line, err := w.line()
		word, rest, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		switch word {
		case "trueup-host":
			own, err = b.forPlatform(ctx, rest)
			if err == nil {
				_, err = fmt.Fprintln(w.out, own.sum, own.size)
			}
		case "trueup-send":
			err = sendFile(ctx, w.out, own.path, own.size)
		case "trueup-ready":
			return nil
		case "":
		default: // a login script's, or the refusal of a forced command or of a shell such as nologin
			chatter = strings.TrimSpace(string(line))
		}
		if errors.Is(err, errLost) && own.sum == "" && chatter != "" {
			return fmt.Errorf("its login ran no command, and said %.200q", chatter)
		}
		if err != nil {
			return err
		}
	}
}

func sendFile(ctx context.Context, to io.Writer, path string, size int64) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	n, err := progress.Copy(ctx, to, io.LimitReader(f, size), "sending "+filepath.Base(path), size)
	if err == nil && n != size {
		err = fmt.Errorf("%s changed on its way", path)
	}
	return err
}
