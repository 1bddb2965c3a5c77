package oci

import (
	"errors"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestSummaryShowsTheFirstFewFailures(t *testing.T) {
	testbed.Must(t, Summary(nil))
	for messages, want := range map[string]string{
		"a":             "a",
		"a b c d e f":   "a\nb\nc\nd\ne\nf",
		"a b c d e f g": "a\nb\nc\nd\ne\nand 2 more",
	} {
		var failures []error
		for message := range strings.FieldsSeq(messages) {
			failures = append(failures, errors.New(message))
		}
		summary := Summary(failures)
		testbed.Equal(t, "the message", summary.Error(), want)
		testbed.Equal(t, "whether it wraps the first", errors.Is(summary, failures[0]), true)
	}
}
