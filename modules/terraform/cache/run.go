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
			return 126, nil
		}
		return 127, nil
	}
	in := Invocation{Argv: argv, Dir: dir, Env: os.Environ(), IsBinary: isBinary(filepath.Base(argv[0])), Registries: registries}
	if name, _ := in.subcommand(); in.IsBinary && name != "init" && name != "providers" {
		if settings, err := LoadSettings(argv[0], dir, in.Env); err == nil {
			New(cacheDir, settings, warn).Mend(ctx, in.stack())
		}
		return 0, fmt.Errorf("cannot start %s: %w", argv[0], syscall.Exec(program, argv, in.Env))
	}
	relayed := slices.DeleteFunc([]os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}, signal.Ignored)
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, relayed...)
	defer signal.Stop(signals)
	starting, started := signal.NotifyContext(ctx, relayed...)
	defer started()
	s, err := Start(starting, cacheDir, in, warn)
	code := 1
	if err == nil {
		defer func() { s.Finish(ctx, code == 0) }()
	}
	if starting.Err() != nil && ctx.Err() == nil {
		return 128 + int((<-signals).(syscall.Signal)), nil
	}
	if err == nil && !in.IsBinary {
		err = s.intercept()
	}
	if err == nil {
		code, err = supervise(&exec.Cmd{Path: program, Args: s.Argv, Env: slices.Concat(in.Env, s.Env)}, signals, !in.IsBinary)
	}
	return code, err
}

// supervise runs a program so that each signal reaches it once: a second interrupt makes tofu give up its state.
func supervise(cmd *exec.Cmd, signals <-chan os.Signal, wholeGroup bool) (int, error) {
	tty, err := os.Open("/dev/tty")
	hasTerminal := err == nil
	if hasTerminal {
		defer tty.Close()
	}
	// On a terminal it shares this process's group, so that prompts and job control work.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: !hasTerminal}
	release, err := proc.Start(cmd, proc.Orphan{Signal: syscall.SIGTERM, Patience: time.Hour})
	if err != nil {
		return 1, fmt.Errorf("cannot start %s: %w", cmd.Args[0], err)
	}
	defer release()
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the state says all that matters
		close(exited)
	}()
	for {
		select {
		case <-exited:
			if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		case received := <-signals:
			typed := hasTerminal && (received == syscall.SIGINT || received == syscall.SIGQUIT) && inForeground(tty)
			if wholeGroup && !hasTerminal {
				_ = syscall.Kill(-cmd.Process.Pid, received.(syscall.Signal)) // it may have just exited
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
	words := []string{"TRUEUP_CACHE_DIR=" + proc.ShellLine(s.cache.dir), outerVariable + "=" + proc.ShellLine(s.scratch.Dir), "exec", proc.ShellLine(self), "cache", "run"}
	for _, host := range s.in.Registries {
		words = append(words, proc.ShellLine("--registry="+host))
	}
	for _, binary := range []string{"tofu", "terraform"} {
		if _, missing := exec.LookPath(binary); missing == nil {
			script := fmt.Sprintf("#!/bin/sh\n%s -- %s \"$@\"\n", strings.Join(words, " "), binary)
			err = errors.Join(err, os.WriteFile(filepath.Join(s.scratch.Dir, binary), []byte(script), 0o700))
		}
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
	for name, ours := range map[string]string{"TF_CLI_CONFIG_FILE": filepath.Join(outer, "cli.tfrc"), "TF_PLUGIN_CACHE_DIR": ""} {
		if os.Getenv(name) == ours {
			err = errors.Join(err, os.Setenv(name, os.Getenv(savedPrefix+name)))
		}
	}
	return err
}
