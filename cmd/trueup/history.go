package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
)

func historyCommand() *cobra.Command {
	var output outputFlags
	var resource string
	var limit int
	cmd := &cobra.Command{
		Use:   "history [RUN]",
		Short: "List the runs that changed something or failed, or show one",
		Long:  "List the runs that changed something or failed, newest first, or show one. RUN is its number, or \"last\".",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			history, err := openHistory()
			if err != nil {
				return err
			}
			if len(args) > 0 {
				run, err := findRun(history, args[0], func(*report.Run) bool { return true })
				if err != nil {
					return err
				}
				output.Time = run.Time
				return output.write(run.Only(resource).Report)
			}
			runs, err := history.Recent(resource, limit)
			if err != nil {
				return failed(err)
			}
			if output.format != "text" && output.format != "json" {
				return fmt.Errorf("the list comes as text or json; for %s, name a run", output.format)
			}
			return failed(report.History(os.Stdout, runs, resource, output.format == "json"))
		},
	}
	output.register(cmd)
	cmd.Flags().StringVar(&resource, "resource", "", "only the changes of the resource with this `id`")
	cmd.Flags().IntVarP(&limit, "limit", "n", 50, "how many runs to list; 0 lists all")
	return cmd
}

func openHistory() (journal.History, error) {
	state, _, err := directories()
	return journal.History{StateDir: state}, failed(err)
}

// findRun gives the run with a number, or for "last" the latest that suits.
func findRun(history journal.History, name string, suits func(*report.Run) bool) (*report.Run, error) {
	if name != "last" {
		number, err := strconv.Atoi(name)
		if err != nil {
			return nil, fmt.Errorf("%q is no run; give its number, or \"last\"", name)
		}
		return history.Read(number)
	}
	numbers, err := history.Numbers()
	for _, number := range slices.Backward(numbers) {
		if run, err := history.Read(number); err != nil || suits(run) {
			return run, failed(err)
		}
	}
	return nil, cmp.Or(failed(err), errors.New("the history has no such run"))
}
