package sandbox

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// initName is the name under which this executable is a sandbox's init process.
const initName = "trueup-sandbox-init"

// hooked is set once Init has returned. Without Init, starting this executable again would run all of it.
var hooked bool

func isInit() bool { return len(os.Args) == 1 && os.Args[0] == initName && os.Getpid() == 1 }

func init() {
	// Orphans become children of the first thread, and only a lock taken here keeps main on it.
	if isInit() {
		runtime.LockOSThread()
	}
}

// Init must be called first in main, or in TestMain. It does not return in a process that a Sandbox has started.
func Init() {
	if !isInit() {
		hooked = true
		return
	}
	// Like any init, this one survives the signals that programs send it.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals)
	go serve()
	for range signals {
		reapOrphans()
	}
}

// reapOrphans leaves the program itself, which is the child of another thread, to proc.Run.
func reapOrphans() {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG|unix.WNOTHREAD, nil)
		if err != nil || pid == 0 {
			return
		}
	}
}

func checkSupport() error {
	switch {
	case !hooked:
		return errors.New("this program does not call sandbox.Init")
	case os.Geteuid() != 0:
		return errors.New("it takes root")
	}
	return nil
}

func initCommand() *exec.Cmd {
	attributes := proc.Detached()
	attributes.Cloneflags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWNET
	return &exec.Cmd{Path: "/proc/self/exe", Args: []string{initName}, SysProcAttr: attributes}
}

// serve does one job and exits, at which the kernel kills all else in the sandbox.
func serve() {
	// Capabilities and filters belong to a thread, so the one that is confined must start the program.
	runtime.LockOSThread()
	messages := gob.NewDecoder(os.Stdin)
	var job request
	err := messages.Decode(&job)
	if err == nil {
		ctx, cancel := context.WithCancelCause(context.Background())
		go obey(messages, cancel)
		err = gob.NewEncoder(os.Stdout).Encode(perform(ctx, job))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// obey ends the job when the caller says so, and the process when the caller is gone.
func obey(messages *gob.Decoder, cancel context.CancelCauseFunc) {
	force := make(chan struct{})
	for count := 1; ; count++ {
		var message stop
		err := messages.Decode(&message)
		switch {
		case err != nil:
			os.Exit(1)
		case count == 2:
			close(force)
		case message.Signal != 0:
			cancel(&proc.Interrupt{Signal: message.Signal, Force: force})
		default:
			cancel(context.Canceled)
		}
	}
}

func perform(ctx context.Context, job request) reply {
	staging, _ := os.OpenRoot(job.Layout.staging()) // There is none unless files are to be put.
	if err := isolate(job); err != nil {
		answer := failure(err)
		answer.NotStarted = true
		return answer
	}
	if job.Command == nil {
		return failure(writeAll(job.Changes, staging))
	}
	if !job.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, job.Deadline)
		defer cancel()
	}
	_ = os.Chdir(job.WorkDir) // If the sandbox lacks that folder, the program starts in the root.
	result, err := proc.Run(ctx, *job.Command)
	startErr, notStarted := errors.AsType[*proc.StartError](err)
	if notStarted {
		err = startErr.Err
	}
	answer := failure(err)
	answer.Result = result
	answer.NotStarted = notStarted
	answer.Stopped = err != nil && errors.Is(err, context.Cause(ctx))
	return answer
}

func isolate(job request) error {
	if err := closeInherited(); err != nil {
		return err
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("cannot bring up the loopback interface: %w", err)
	}
	// Put gets no /proc, through whose links a path could lead to this process's own files on the host.
	withProc := len(job.Changes) == 0
	if err := job.Layout.enter(withProc); err != nil {
		return err
	}
	return confine()
}

func failure(err error) reply {
	if err == nil {
		return reply{}
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	return reply{Error: err.Error(), Errno: errno, NotFound: errors.Is(err, exec.ErrNotFound)}
}
