package main

import (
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
				run, err := findRun(history, args[0])
				if err != nil {
					return err
				}
				output.Time = run.Time
				return output.write(run.Only(resource).Report)
			}
			if output.format != "text" && output.format != "json" {
				return fmt.Errorf("the list comes as text or json; for %s, name a run", output.format)
			}
			runs, damage := history.Recent(journal.Query{Resource: resource, Limit: limit})
			err = report.History(os.Stdout, runs, resource, output.format == "json")
			return failed(errors.Join(err, damage))
		},
	}
	output.register(cmd)
	cmd.Flags().StringVar(&resource, "resource", "", "only the changes of the resource with this `id`")
	cmd.Flags().IntVarP(&limit, "limit", "n", 50, "how many runs to list; 0 lists all")
	return cmd
}

func openHistory() (journal.History, error) {
	dirs, err := directories()
	return journal.History{StateDir: dirs.state}, failed(err)
}

// findRun gives the run with a number, or for "last" the latest.
func findRun(history journal.History, name string) (*report.Run, error) {
	if name == "last" {
		numbers, err := history.Numbers()
		if err != nil {
			return nil, failed(err)
		}
		if len(numbers) == 0 {
			return nil, errors.New("the history has no run")
		}
		name = strconv.Itoa(slices.Max(numbers))
	}
	number, err := runNumber(name)
	if err != nil {
		return nil, err
	}
	run, err := history.Read(number)
	if errors.Is(err, journal.ErrNoRun) {
		return nil, err
	}
	return run, failed(err)
}

func runNumber(name string) (int, error) {
	number, err := strconv.Atoi(name)
	if err != nil {
		return 0, fmt.Errorf("%q is no run; give its number, or \"last\"", name)
	}
	return number, nil
}
