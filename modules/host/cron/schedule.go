package cron

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// nicknames are the words that stand for a whole schedule.
var nicknames = []string{"@reboot", "@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"}

// timeField is one of the five fields of a schedule.
type timeField struct {
	name      string
	low, high int
	// words stand for the numbers from low on.
	words []string
}

var timeFields = []timeField{
	{name: "minute", low: 0, high: 59},
	{name: "hour", low: 0, high: 23},
	{name: "day of the month", low: 1, high: 31},
	{
		name:  "month",
		low:   1,
		high:  12,
		words: []string{"jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"},
	},
	{
		name:  "day of the week",
		low:   0,
		high:  7,
		words: []string{"sun", "mon", "tue", "wed", "thu", "fri", "sat"},
	},
}

// checkSchedule refuses what cron would. cron then ignores the whole file, and says so only in its log.
func checkSchedule(schedule string) error {
	if slices.Contains(nicknames, schedule) {
		return nil
	}
	lists := strings.Fields(schedule)
	if len(lists) != len(timeFields) {
		return errors.New(`a schedule is five fields, as in "30 2 * * mon-fri", or a word such as @daily`)
	}
	for i, field := range timeFields {
		if err := field.check(lists[i]); err != nil {
			return err
		}
	}
	return nil
}

func (f timeField) check(list string) error {
	for part := range strings.SplitSeq(list, ",") {
		if !f.allows(part) {
			return fmt.Errorf("%q is not a %s: use *, numbers from %d to %d, rising ranges, lists of those, "+
				"and /STEP after * or a range", list, f.name, f.low, f.high)
		}
	}
	return nil
}

// allows reports whether one part of a list is valid.
func (f timeField) allows(part string) bool {
	span, step, hasStep := strings.Cut(part, "/")
	if hasStep && !f.allowsStep(step) {
		return false
	}
	if span == "*" {
		return true
	}
	first, last, isRange := strings.Cut(span, "-")
	from, fromIsValid := f.value(first)
	if !isRange {
		return fromIsValid && !hasStep
	}
	to, toIsValid := f.value(last)
	return fromIsValid && toIsValid && from <= to
}

func (f timeField) allowsStep(step string) bool {
	_, ok := numberBetween(step, 1, f.high+1)
	return ok
}

// value reads a number or a word, and reports whether it is in the field's range.
func (f timeField) value(word string) (int, bool) {
	i := slices.Index(f.words, strings.ToLower(word))
	if i >= 0 {
		return f.low + i, true
	}
	return numberBetween(word, f.low, f.high)
}

func numberBetween(word string, low, high int) (int, bool) {
	n, err := strconv.ParseUint(word, 10, 8)
	return int(n), err == nil && low <= int(n) && int(n) <= high
}
