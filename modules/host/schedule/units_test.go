package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/trueup-dev/trueup/modules"
)

func TestIntervals(t *testing.T) {
	const offset = 7*time.Hour + 13*time.Minute + 21*time.Second
	for every, want := range map[time.Duration][2]string{
		time.Minute: {"*:00/1:21", "0-59/1 * * * *"}, 5 * time.Minute: {"*:03/5:21", "3-59/5 * * * *"},
		time.Hour: {"00/1:13:21", "13 0-23/1 * * *"}, 6 * time.Hour: {"01/6:13:21", "13 1-23/6 * * *"}, 24 * time.Hour: {"07:13:21", "13 7 * * *"},
	} {
		for i, backend := range []string{"systemd", "cron"} {
			s := &Schedule{Name: "x", Backend: backend, Every: modules.Duration(every)}
			if got := s.when(offset % every); got != want[i] || !divides(every) || s.offset() >= every {
				t.Errorf("every %s by %s is %q, want %q", every, backend, got, want[i])
			}
		}
	}
	for _, every := range []time.Duration{0, 7 * time.Minute, 90 * time.Second, 5 * time.Hour, 48 * time.Hour} {
		if divides(every) {
			t.Errorf("every %s is accepted", every)
		}
	}
}

func TestArgumentsStayText(t *testing.T) {
	unit := (&Schedule{Argv: []string{"/bin/trueup", `/a b/"%h$HOME\`, ";"}}).serviceUnit()
	if want := `ExecStart=/bin/trueup "/a b/\"%%h$$HOME\\" ";"` + "\n"; !strings.Contains(unit, want) {
		t.Fatalf("the unit is\n%s\nwant it to hold %s", unit, want)
	}
}
