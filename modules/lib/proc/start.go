package proc

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Detached starts a program in a session of its own, where it cannot prompt.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// Orphan says what becomes of a program, and of all that it has started, if this process is killed.
type Orphan struct {
	// Signal is sent once; zero lets the program finish. The kernel's own parent-death signal
	// would come again with each thread that dies, and a second one makes tofu give up its state.
	Signal syscall.Signal
	// Grace is how long it may then take before it is killed.
	Grace time.Duration
}

// Start starts a program. Until release is called, it is dealt with as an orphan if this process is killed:
// with its whole process group if it is Detached, and else alone.
func Start(cmd *exec.Cmd, orphan Orphan) (release func(), err error) {
	list := currentWatchdog(orphan)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	target := cmd.Process.Pid
	if cmd.SysProcAttr != nil && cmd.SysProcAttr.Setsid {
		target = -target
	}
	entry := fmt.Sprintf("%d:%d:%d", orphan.Signal, int(orphan.Grace.Seconds()), target)
	_, _ = fmt.Fprintln(list, "add", entry) // The program runs without it, too.
	return func() { _, _ = fmt.Fprintln(list, "drop", entry) }, nil
}

// watchdog is a shell that outlives this process, to deal with its orphans. It is started for the first program.
var watchdog struct {
	sync.Mutex
	input io.WriteCloser
	lock  *os.File
}

// HoldLock keeps a file's lock held, if this process is killed, until the programs that are started from now on have ended.
func HoldLock(lock *os.File) {
	watchdog.Lock()
	defer watchdog.Unlock()
	// An earlier watchdog has no share in the lock, and goes on serving its own programs.
	watchdog.input = nil
	watchdog.lock = lock
}

// currentWatchdog gives the input of the watchdog, or io.Discard if an orphan needs none or none can be started.
func currentWatchdog(orphan Orphan) io.Writer {
	watchdog.Lock()
	defer watchdog.Unlock()
	if orphan.Signal == 0 && watchdog.lock == nil {
		return io.Discard
	}
	if watchdog.input != nil {
		return watchdog.input
	}
	cmd := exec.Command("/bin/sh", "-c", watchScript)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = Detached()
	cmd.ExtraFiles = []*os.File{watchdog.lock}
	input, err := cmd.StdinPipe()
	if err != nil {
		return io.Discard
	}
	if err := cmd.Start(); err != nil {
		return io.Discard
	}
	watchdog.input = input
	return input
}

// watchScript keeps a list of SIGNAL:SECONDS:TARGET until its input ends, as it does when this process ends in any way.
// A target is a process or, if negative, a group. A zombie counts as ended, since in a container nothing may ever reap it.
const watchScript = `all=' '
while read -r change entry; do
	case $change in
	add) all="$all$entry " ;;
	drop) all="${all%% $entry *} ${all#* $entry }" ;;
	esac
done
runs() {
	kill -0 "$1" || return
	[ ! -d /proc/self ] || grep -qsE "^$1 .*\) [^Z] |\) [^Z] [0-9]* ${1#-} " /proc/[0-9]*/stat
}
for entry in $all; do kill "-${entry%%:*}" "${entry##*:}"; done
for entry in $all; do
	target=${entry##*:} rest=${entry#*:}
	tenths=$((${rest%:*} * 10))
	while runs "$target"; do
		tenths=$((tenths - 1))
		[ $tenths -gt 0 ] || { kill -9 "$target"; break; }
		sleep 0.1
	done &
done
wait`
