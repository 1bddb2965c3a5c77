package schedule

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"time"
)

// divides reports whether an interval is a whole number of seconds in a minute, of minutes in an hour, or of hours in a day.
func divides(every time.Duration) bool {
	fits := func(unit, whole time.Duration) bool { return every >= unit && every%unit == 0 && whole%every == 0 }
	return fits(time.Second, time.Minute) || fits(time.Minute, time.Hour) || fits(time.Hour, 24*time.Hour)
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
	cron := s.Backend == byCron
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
