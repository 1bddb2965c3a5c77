// Command trueup brings Linux hosts to the state that YAML files declare.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/proc"
	"github.com/trueup-dev/trueup/modules/lib/sandbox"
)

// The exit codes.
const (
	exitFailed  = 1
	exitChanges = 2
	exitInvalid = 3
	exitLocked  = 4
)

// exitCode ends the program with a code, after all has been said.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// failure is an error of the work. Any other error is one of usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

func main() {
	sandbox.Init()
	// The runtime would exit with 2 after a panic, which means "changes". This makes it abort instead.
	debug.SetTraceback("crash")
	os.Exit(execute())
}

func execute() (code int) {
	defer func() {
		cause := recover()
		if cause != nil {
			fmt.Fprintf(os.Stderr, "trueup: internal error, please report it: %v\n%s", cause, debug.Stack())
			code = exitFailed
		}
	}()
	defer plugins.Close()
	err := failed(proc.CompletePath())
	if err == nil {
		err = rootCommand().ExecuteContext(context.Background())
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	complain(err)
	if _, ok := errors.AsType[failure](err); ok {
		return exitFailed
	}
	return exitInvalid
}

// complain prints an error to standard error.
func complain(err error) {
	for line := range strings.Lines("trueup: " + err.Error()) {
		fmt.Fprintln(os.Stderr, report.Printable(strings.TrimSuffix(line, "\n")))
	}
}

// warn prints a warning to standard error.
func warn(text string) { fmt.Fprintln(os.Stderr, "trueup: warning:", report.Printable(text)) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "trueup",
		Short: "Bring hosts to the state that YAML files declare",
		Long: `trueup brings hosts to the state that YAML files declare.
What "plan" prints is what "apply" does, and a second apply does nothing.

Exit status: 0 done; 1 a resource failed or the run was interrupted; 2 changes
(with --detailed-exitcode); 3 invalid files or usage; 4 another run holds the lock.`,
		Example: `  trueup init
  trueup plan
  trueup apply`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
	}
	root.SetFlagErrorFunc(explainFlagError)
	cobra.EnableCommandSorting = false
	root.AddCommand(
		validateCommand(), planCommand(), applyCommand(), testCommand(), ensureCommand(), exportCommand(),
		historyCommand(), undoCommand(), scheduleCommand(), bundleCommand(), pluginCommand(), cacheCommand(),
		explainCommand(), schemaCommand(), graphCommand(), factsCommand(), inventoryCommand(),
		initCommand(), versionCommand(), agentCommand(),
	)
	addCobrasCommands(root)
	return root
}

// addCobrasCommands adds `completion` and `help` early, to give them what cobra leaves out.
func addCobrasCommands(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it was just added
	completion.RunE = func(*cobra.Command, []string) error { return errors.New("name a shell: bash, zsh, fish or powershell") }
	for _, shell := range completion.Commands() {
		shell.Example = "  " + shell.CommandPath() + " > trueup-completion." + shell.Name()
	}
	completion.Example = firstExamples(completion.Commands())

	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it was just added
	help.Example = "  trueup help schedule install"
}

// firstExamples gives the first example of each command, as the examples of their parent.
func firstExamples(commands []*cobra.Command) string {
	var lines []string
	for _, cmd := range commands {
		first, _, _ := strings.Cut(cmd.Example, "\n")
		lines = append(lines, first)
	}
	return strings.Join(lines, "\n")
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.Example = firstExamples(commands)
	cmd.AddCommand(commands...)
	return cmd
}
