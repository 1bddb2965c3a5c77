package guest

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules/lib/durable"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// LXD signals only the program that it started. This file ends the rest of a command that was cut short.

// tagVariable is in the environment of a command, and so of all that it starts. Each execution has a value of its own.
const tagVariable = "TRUEUP_COMMAND"

// orphansLimit is how long the end of a command's orphans may take once the command's own time is up.
const orphansLimit = 30 * time.Second

// orphansScript sends TERM to the processes whose environment holds $1, and KILL five seconds later. It prints those that outlast that too.
//
// It spares a daemon, which has begun a session of its own. A command's session is 0 in a container, where it began outside,
// and in a virtual machine is that of the program itself, which has ended.
const orphansScript = `session() { read -r stat <"/proc/$1/stat" && set -- ${stat##*) } && echo "$4"; }
own=$(session $$)
for signal in TERM 0 0 0 0 KILL 0 0 0 none; do
	left=
	for dir in /proc/[0-9]*; do
		leader=$(session ${dir#/proc/}) || continue
		[ "$leader" = 0 ] || { [ "$own" != 0 ] && [ ! -e "/proc/$leader" ]; } || continue
		case $(tr '\0' ' ' <$dir/environ) in *"$1"*) left="$left ${dir#/proc/}" ;; esac
	done
	[ -n "$left" ] || exit 0
	[ $signal = none ] || { kill -$signal $left; sleep 1; }
done
echo $left`

// endOrphans ends what is left of the execution with a tag. In an instance that has no sh or no tr it finds nothing.
func (r runner) endOrphans(ctx context.Context, tag string) error {
	printed := &proc.Tail{Limit: 1 << 10}
	sweep := lxdconn.Command{Argv: []string{"sh", "-c", orphansScript, "sh", tagVariable + "=" + tag}, Stdout: printed}
	if _, err := r.exec(ctx, sweep, ""); err != nil {
		return fmt.Errorf("cannot end what an unfinished command left running in %s: %w", r.spec.Instance, err)
	}
	left := strings.TrimSpace(string(printed.Bytes()))
	if left != "" {
		return fmt.Errorf("an unfinished command left processes in %s that cannot be killed (%s); apply again once they have ended, or restart it", r.spec.Instance, left)
	}
	return nil
}

// tagFile holds the tag of the command that is running in the instance, or was cut short there. Commands are barriers, so there is only one.
func (r runner) tagFile() string {
	hash := sha256.Sum256([]byte(r.spec.InstanceKey(r.client)))
	return filepath.Join(r.client.Env().StateDir, "lxd-commands", fmt.Sprintf("%.16x", hash))
}

// recordTag ends the orphans of the instance's last command, and gives the tag that it has recorded for the next.
func (r runner) recordTag(ctx context.Context) (tag string, err error) {
	file := r.tagFile()
	last, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if len(last) > 0 {
		if err := r.endOrphans(ctx, string(last)); err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return "", err
	}
	tag = rand.Text()
	return tag, durable.WriteFile(file, 0o600, []byte(tag))
}

// forgetTag forgets a command that has ended by itself. What that has left running is meant to run.
func (r runner) forgetTag() error { return os.Remove(r.tagFile()) }
