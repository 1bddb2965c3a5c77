package main

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/trueup-dev/trueup/engine/fleet"
	"github.com/trueup-dev/trueup/schema/source"
)

// registerErrand adds the flags with which a command that is no run turns to other machines.
func (f *runFlags) registerErrand(cmd *cobra.Command) {
	f.push.registerHosts(cmd)
	f.registerStates(cmd)
}

// ask has an errand done on the hosts that the flags name, or else on this machine, whose answer has no host.
// With an error, it has been done on none.
func ask[In, Out any](cmd *cobra.Command, f *runFlags, errand fleet.Errand[In, Out], input In) ([]fleet.Answer[Out], error) {
	onHosts, err := f.push.wanted(cmd)
	if err != nil {
		return nil, err
	}
	if !onHosts {
		output, err := errand.Do(cmd.Context(), input)
		return []fleet.Answer[Out]{{Output: output, Err: err}}, nil
	}
	answers, err := errand.Ask(cmd.Context(), f.newPush(), input)
	if err != nil {
		return nil, invalid(source.ProblemsOf(err))
	}
	return answers, nil
}

// failuresOf joins the errors of some answers.
func failuresOf[Out any](answers []fleet.Answer[Out]) error {
	var errs []error
	for _, answer := range answers {
		errs = append(errs, answer.Err)
	}
	return failed(errors.Join(errs...))
}

// askAndSay has an errand done that gives lines to print. Each host's stand under its name.
func askAndSay[In any](cmd *cobra.Command, f *runFlags, errand fleet.Errand[In, []string], input In) error {
	answers, err := ask(cmd, f, errand, input)
	if err != nil {
		return err
	}
	var lines []string
	for _, answer := range answers {
		margin := ""
		if answer.Host != "" && len(answer.Output) > 0 {
			lines = append(lines, answer.Host+":")
			margin = "  "
		}
		for _, line := range answer.Output {
			lines = append(lines, margin+line)
		}
	}
	if lines != nil {
		err = say(lines...)
	}
	return errors.Join(err, failuresOf(answers))
}
