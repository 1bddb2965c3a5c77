package proc

import (
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
)

// Detached starts a program in a session of its own, where it cannot prompt.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Start starts a program. Unless orphaned is zero, it gets that signal, once, if this process is killed before release is called.
// The kernel's own parent-death signal would come again with each thread that dies, and a second one makes tofu give up its state.
func Start(cmd *exec.Cmd, orphaned syscall.Signal) (release func(), err error) {
	list := io.Discard
	if orphaned != 0 {
		list = watchman()
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	tell := func(change string) { _, _ = fmt.Fprintf(list, "%s %d:%d\n", change, orphaned, cmd.Process.Pid) } // the program runs without it, too
	tell("add")
	return func() { tell("drop") }, nil
}

// watchScript keeps a list of SIGNAL:PID until its input ends, as it does when this process ends in any way.
const watchScript = `all=' '
while read -r change entry; do
	case $change in
	add) all="$all$entry " ;;
	drop) all="${all%% $entry *} ${all#* $entry }" ;;
	esac
done
for entry in $all; do kill "-${entry%:*}" "${entry#*:}"; done`

var watchman = sync.OnceValue(func() io.Writer {
	cmd := exec.Command("/bin/sh", "-c", watchScript)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", []string{}, Detached()
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return io.Discard
	}
	return input
})
