package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/engine/journal"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/schema/value"
)

type historyFlags struct {
	runFlags
	query journal.Query
}

func historyCommand() *cobra.Command {
	var f historyFlags
	cmd := &cobra.Command{
		Use:   "history [RUN]",
		Short: "List the runs that changed something or failed, or show one",
		Long: `List the runs that changed something or failed, newest first, or show one.
RUN is its number, the id of a rollout, or "last". Of several hosts, the runs of one rollout are listed as one.`,
		Example: `  trueup history --since 7d
  trueup history last
  trueup history --resource config`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			f.query.State = f.stateName(cmd.Context())
			if len(args) > 0 {
				return f.show(cmd, args[0])
			}
			return f.list(cmd)
		},
	}
	f.output.register(cmd)
	f.push.limitFlag = "limit-hosts"
	f.registerErrand(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.query.Resource, "resource", "", "only the changes of the resource with this `id`")
	flags.IntVarP(&f.query.Limit, "limit", "n", 50, "how many runs to list; 0 lists all")
	flags.Func("since", "only the runs since this `time`, as in 2h, 7d, 2027-01-31 or '2027-01-31 14:00'", func(text string) (err error) {
		f.query.Since, err = parseSince(text, time.Now())
		return err
	})
	return cmd
}

// parseSince reads a length of time before now, or a date in this machine's time zone.
func parseSince(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		moment, err := time.ParseInLocation(layout, text, time.Local)
		if err == nil {
			return moment, nil
		}
	}
	ago, err := value.ParseDuration(text)
	if err != nil {
		return now, errors.New("give a length of time such as 2h or 7d, or a date such as 2027-01-31 or '2027-01-31 14:00'")
	}
	return now.Add(-ago), nil
}

var listRuns = fleet.Errand[journal.Query, []*report.Run]{Name: "history", Do: func(_ context.Context, q journal.Query) ([]*report.Run, error) {
	history, err := openHistory()
	if err != nil {
		return nil, err
	}
	return history.Recent(q)
}}

// runsOf gives the runs in some answers, newest first.
func runsOf(answers []fleet.Answer[[]*report.Run]) []*report.Run {
	var histories []report.HostRuns
	for _, answer := range answers {
		if answer.Host == "" {
			return answer.Output
		}
		histories = append(histories, report.HostRuns{Host: answer.Host, Runs: answer.Output})
	}
	return report.Rollouts(histories)
}

func (f *historyFlags) list(cmd *cobra.Command) error {
	format := f.output.format
	if format != "text" && format != "json" {
		return fmt.Errorf("the list comes as text or json; for %s, name a run", format)
	}
	answers, err := ask(cmd, &f.runFlags, listRuns, f.query)
	if err != nil {
		return err
	}
	runs := runsOf(answers)
	if f.query.Limit > 0 {
		runs = runs[:min(len(runs), f.query.Limit)]
	}
	err = report.History(os.Stdout, runs, f.query.Resource, format == "json")
	return errors.Join(failed(err), failuresOf(answers))
}

func (f *historyFlags) show(cmd *cobra.Command, name string) error {
	onHosts, err := f.push.wanted(cmd)
	if err != nil {
		return err
	}
	var run *report.Run
	if onHosts || fleet.IsRollout(name) {
		run, err = f.askForRun(cmd, name)
	} else {
		run, err = findRun(name)
	}
	if run == nil {
		return err
	}
	f.output.Time = run.Time
	return errors.Join(f.output.write(run.Only(f.query.Resource).Report), err)
}

// askForRun gives a run as the hosts have recorded it, and the errors of those that cannot tell.
func (f *historyFlags) askForRun(cmd *cobra.Command, name string) (*report.Run, error) {
	query := journal.Query{Limit: 1}
	if name != "last" {
		past, err := parseRun(name)
		if err != nil {
			return nil, err
		}
		query = journal.Query{Rollout: past.Rollout, Number: past.Run}
	}
	query.State = f.query.State
	answers, err := ask(cmd, &f.runFlags, listRuns, query)
	if err != nil {
		return nil, err
	}
	if query.Number != 0 && len(answers) > 1 {
		return nil, errOwnNumbers
	}
	runs := runsOf(answers)
	if len(runs) == 0 {
		return nil, errors.Join(fmt.Errorf("the history has no run %q", name), failuresOf(answers))
	}
	// A rollout that has been undone has two, of which the apply is the older.
	if query.Rollout != "" {
		return runs[len(runs)-1], failuresOf(answers)
	}
	return runs[0], failuresOf(answers)
}

var errOwnNumbers = errors.New("each host numbers its own runs; name one host, or give the id of a rollout")

func openHistory() (journal.History, error) {
	dirs, err := directories()
	return journal.History{StateDir: dirs.state}, failed(err)
}

// findRun gives this machine's run with a number, or for "last" the latest.
func findRun(name string) (*report.Run, error) {
	history, err := openHistory()
	if err != nil {
		return nil, err
	}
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
	past, err := parseRun(name)
	if err != nil {
		return nil, err
	}
	run, err := history.Read(past.Run)
	if errors.Is(err, journal.ErrNoRun) {
		return nil, err
	}
	return run, failed(err)
}

// parseRun reads the number of a run, or the id of a rollout.
func parseRun(name string) (*engine.Past, error) {
	if fleet.IsRollout(name) {
		return &engine.Past{Rollout: name}, nil
	}
	number, err := strconv.Atoi(name)
	if err != nil || number < 1 {
		return nil, fmt.Errorf("%q is no run; give its number, the id of a rollout, or \"last\"", name)
	}
	return &engine.Past{Run: number}, nil
}
