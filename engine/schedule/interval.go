package schedule

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"
)

// DefaultBackend is systemd where it runs, and cron elsewhere.
func DefaultBackend() string {
	if _, err := os.Stat("/run/systemd/system"); err == nil {
		return "systemd"
	}
	return "cron"
}

// Check refuses a schedule that its backend cannot keep.
func (s *Schedule) Check() error {
	every := time.Duration(s.Every)
	divides := func(unit, whole time.Duration) bool { return every >= unit && every%unit == 0 && whole%every == 0 }
	even := divides(time.Second, time.Minute) || divides(time.Minute, time.Hour) || divides(time.Hour, 24*time.Hour)
	switch {
	case s.Backend != "systemd" && s.Backend != "cron":
		return fmt.Errorf("--backend: %q is not one of systemd, cron", s.Backend)
	case s.Backend == "cron" && every < time.Minute:
		return errors.New("--every: cron cannot run more often than once a minute")
	case !even:
		return fmt.Errorf("--every: %s does not divide a minute, an hour or a day evenly; use such as 1m, 5m, 30m, 2h or 24h", every)
	case slices.ContainsFunc(s.Argv, func(arg string) bool { return strings.ContainsFunc(arg, unicode.IsControl) }):
		return errors.New("an argument holds a line break or another control character; put such a value in a --var-file")
	}
	return CheckName(s.Name)
}

// offset is this host's place in the interval. It is the same on every install, and spreads a fleet evenly.
func (s *Schedule) offset() time.Duration {
	machine, _ := os.ReadFile("/etc/machine-id") // Without it, the host's name will do.
	host, _ := os.Hostname()
	sum := sha256.Sum256(fmt.Append(machine, host, s.Name))
	// The shift keeps the duration positive.
	spread := time.Duration(binary.BigEndian.Uint64(sum[:]) >> 1)
	return (spread % time.Duration(s.Every)).Truncate(time.Second)
}

// When is the schedule in its backend's own words.
func (s *Schedule) When() string { return s.when(s.offset()) }

func (s *Schedule) when(offset time.Duration) string {
	every := time.Duration(s.Every)
	hour := int(offset.Hours())
	minute := int(offset.Minutes()) % 60
	second := int(offset.Seconds()) % 60
	cron := s.Backend == "cron"
	switch {
	case every < time.Minute:
		return fmt.Sprintf("*:*:%02d/%d", second, every/time.Second)
	case every < time.Hour && cron:
		return fmt.Sprintf("%d-59/%d * * * *", minute, every/time.Minute)
	case every < time.Hour:
		return fmt.Sprintf("*:%02d/%d:%02d", minute, every/time.Minute, second)
	case every < 24*time.Hour && cron:
		return fmt.Sprintf("%d %d-23/%d * * *", minute, hour, every/time.Hour)
	case every < 24*time.Hour:
		return fmt.Sprintf("%02d/%d:%02d:%02d", hour, every/time.Hour, minute, second)
	case cron:
		return fmt.Sprintf("%d %d * * *", minute, hour)
	}
	return fmt.Sprintf("%02d:%02d:%02d", hour, minute, second)
}
