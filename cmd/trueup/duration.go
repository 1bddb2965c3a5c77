package main

import (
	"strings"
	"time"

	"github.com/trueup-dev/trueup/schema/value"
)

// durationFlag is a duration as state files write one, so also in days.
type durationFlag time.Duration

func (d *durationFlag) Set(text string) error {
	parsed, err := value.ParseDuration(text)
	*d = durationFlag(parsed)
	return err
}

func (d *durationFlag) String() string { return strings.TrimPrefix(time.Duration(*d).String(), "0s") }

func (*durationFlag) Type() string { return "duration" }
