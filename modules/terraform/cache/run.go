package cache

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// A script's calls of the binaries come back to `cache run`. These variables let the inner run undo what the outer one set.
const (
	outerVariable = "TRUEUP_CACHE_RUN"
	savedPrefix   = "TRUEUP_CACHE_SAVED_"
)

// The exit codes that a shell gives.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
	// exitSignal is added to the number of the signal that has ended a program.
	exitSignal = 128
)

// Run runs a command through the cache, with this process's terminal and signals, and gives its exit code.
// A binary's subcommand that installs nothing replaces this process.
func Run(ctx context.Context, cacheDir string, argv, registries []string, warn func(string)) (int, error) {
	dir, err := os.Getwd()
	if err = errors.Join(err, leaveOuterRun()); err != nil {
		return 0, err
	}
	program, err := exec.LookPath(argv[0])
	if err != nil {
		warn(fmt.Sprintf("cannot start %s: %v", argv[0], errors.Unwrap(err)))
		if errors.Is(err, os.ErrPermission) {
			return exitNotExecutable, nil
		}
		return exitNotFound, nil
	}
	in := Invocation{
		Argv:       argv,
		Dir:        dir,
		Env:        os.Environ(),
		IsBinary:   isBinary(filepath.Base(argv[0])),
		Registries: registries,
	}
	name, _ := in.subcommand()
	if in.IsBinary && name != "init" && name != "providers" {
		// The binary reports a configuration that cannot be read.
		settings, err := LoadSettings(argv[0], dir, in.Env)
		if err == nil {
			New(cacheDir, settings, warn).Mend(ctx, in.stack())
		}
		err = syscall.Exec(program, argv, in.Env)
		return 0, fmt.Errorf("cannot start %s: %w", argv[0], err)
	}
	return runInSession(ctx, cacheDir, program, in, warn)
}

// runInSession runs a program that may install providers. A signal that comes before it has started ends the run instead.
func runInSession(ctx context.Context, cacheDir, program string, in Invocation, warn func(string)) (code int, err error) {
	relayed := []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
	relayed = slices.DeleteFunc(relayed, signal.Ignored)
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, relayed...)
	defer signal.Stop(signals)
	starting, started := signal.NotifyContext(ctx, relayed...)
	defer started()

	s, err := Start(starting, cacheDir, in, warn)
	if err == nil {
		defer func() { s.Finish(ctx, code == 0) }()
	}
	if starting.Err() != nil && ctx.Err() == nil {
		received := <-signals
		return exitSignal + int(received.(syscall.Signal)), nil
	}
	if err != nil {
		return 1, err
	}
	if !in.IsBinary {
		if err := s.intercept(); err != nil {
			return 1, err
		}
	}
	cmd := &exec.Cmd{Path: program, Args: s.Argv, Env: slices.Concat(in.Env, s.Env)}
	return supervise(cmd, signals, !in.IsBinary)
}

// supervise runs a program so that each signal reaches it once: a second interrupt makes tofu give up its state.
func supervise(cmd *exec.Cmd, signals <-chan os.Signal, wholeGroup bool) (int, error) {
	tty, err := os.Open("/dev/tty")
	hasTerminal := err == nil
	if hasTerminal {
		defer tty.Close()
	}
	// On a terminal it shares this process's group, so that prompts and job control work.
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !hasTerminal}
	release, err := proc.Start(cmd, proc.Orphan{Signal: syscall.SIGTERM, Grace: time.Hour})
	if err != nil {
		return 1, fmt.Errorf("cannot start %s: %w", cmd.Args[0], err)
	}
	defer release()
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The state says all that matters.
		close(exited)
	}()
	for {
		select {
		case <-exited:
			status := cmd.ProcessState.Sys().(syscall.WaitStatus)
			if status.Signaled() {
				return exitSignal + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		case received := <-signals:
			// The terminal has sent a typed signal to the whole group already.
			typable := received == syscall.SIGINT || received == syscall.SIGQUIT
			typed := typable && hasTerminal && inForeground(tty)
			if wholeGroup && !hasTerminal {
				_ = syscall.Kill(-cmd.Process.Pid, received.(syscall.Signal)) // It may have just exited.
			} else if !typed {
				_ = cmd.Process.Signal(received)
			}
		}
	}
}

func inForeground(tty *os.File) bool {
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}

// intercept puts stand-ins for the binaries on a script's PATH, since only each call shows which folder it initialises.
func (s *Session) intercept() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	words := []string{
		"TRUEUP_CACHE_DIR=" + proc.ShellLine(s.cache.dir),
		outerVariable + "=" + proc.ShellLine(s.scratch.Dir),
		"exec", proc.ShellLine(self), "cache", "run",
	}
	for _, host := range s.in.Registries {
		words = append(words, proc.ShellLine("--registry="+host))
	}
	for _, binary := range []string{"tofu", "terraform"} {
		if _, err := exec.LookPath(binary); err != nil {
			continue
		}
		script := fmt.Sprintf("#!/bin/sh\n%s -- %s \"$@\"\n", strings.Join(words, " "), binary)
		err = errors.Join(err, os.WriteFile(filepath.Join(s.scratch.Dir, binary), []byte(script), 0o700))
	}
	for _, name := range []string{"TF_CLI_CONFIG_FILE", "TF_PLUGIN_CACHE_DIR"} {
		s.Env = append(s.Env, savedPrefix+name+"="+s.in.Env.Get(name))
	}
	s.Env = append(s.Env, outerVariable+"="+s.scratch.Dir, "PATH="+s.scratch.Dir+":"+s.in.Env.Get("PATH"))
	return err
}

// leaveOuterRun restores the user's own environment, except where the script has changed it since.
func leaveOuterRun() error {
	outer := os.Getenv(outerVariable)
	if outer == "" {
		return nil
	}
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return dir == outer })
	err := errors.Join(os.Setenv("PATH", strings.Join(path, ":")), os.Unsetenv(outerVariable))
	setByOuterRun := map[string]string{"TF_CLI_CONFIG_FILE": filepath.Join(outer, "cli.tfrc"), "TF_PLUGIN_CACHE_DIR": ""}
	for name, ours := range setByOuterRun {
		if os.Getenv(name) == ours {
			err = errors.Join(err, os.Setenv(name, os.Getenv(savedPrefix+name)))
		}
	}
	return err
}
