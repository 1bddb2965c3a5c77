package accounts

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/tool"
)

// ageingSpec is the fields of a user that chage sets.
type ageingSpec struct {
	Expires      string `json:"expires,omitempty"`
	MinDays      *int   `json:"password_min_days,omitzero"`
	MaxDays      *int   `json:"password_max_days,omitzero"`
	WarnDays     *int   `json:"password_warn_days,omitzero"`
	InactiveDays *int   `json:"password_inactive_days,omitzero"`
}

// ageing is what /etc/shadow says of them. A date is a number of days since 1970.
type ageing struct {
	lastChange, minDays, maxDays, warnDays, inactiveDays, expires int
}

const (
	// unset stands for a field that is empty, as it does for chage.
	unset = -1
	never = "never"
	day   = 24 * 60 * 60
)

// readAgeing gives that of each local user. It fails with fs.ErrPermission for anyone but root.
func readAgeing(system *tool.System) (map[string]*ageing, error) {
	data, err := system.ReadFile("/etc/shadow")
	all := map[string]*ageing{}
	for line := range strings.Lines(string(data)) {
		fields := strings.Split(line, ":")
		if len(fields) < 8 {
			continue
		}
		number := func(i int) int {
			n, err := strconv.Atoi(fields[i])
			if err != nil {
				return unset
			}
			return n
		}
		all[fields[0]] = &ageing{number(2), number(3), number(4), number(5), number(6), number(7)}
	}
	return all, tool.IgnoreNotExist(err)
}

func noAgeing() *ageing { return &ageing{unset, unset, unset, unset, unset, unset} }

func parseExpiry(text string) (days int, ok bool) {
	if text == never {
		return unset, true
	}
	date, err := time.Parse(time.DateOnly, text)
	return int(date.Unix() / day), err == nil && date.Unix() >= 0
}

func expiryText(days int) string {
	if days < 0 {
		return never
	}
	return time.Unix(int64(days)*day, 0).UTC().Format(time.DateOnly)
}

func (s *ageingSpec) checkAgeing(c *modules.Checked) {
	_, isDate := parseExpiry(s.Expires)
	if s.Expires != "" && !isDate {
		c.Refuse("expires", "%q is neither a date from 1970 on, such as 2030-12-31, nor `never`", s.Expires)
	}
}

func (d *userDraft) compareAgeing() error {
	if d.Spec.ageingSpec == (ageingSpec{}) {
		return nil
	}
	all, err := d.ageing()
	if err != nil {
		return err
	}
	d.planAgeing(cmp.Or(all[d.Spec.Name], noAgeing()))
	return nil
}

// planAgeing takes noAgeing for a new user, who gets every declared field whatever useradd has put there.
func (d *userDraft) planAgeing(old *ageing) {
	s := &d.Spec
	var expires *int
	if s.Expires != "" {
		days, _ := parseExpiry(s.Expires)
		expires = &days
	}
	fields := []struct {
		name, option string
		have         int
		want         *int
		text         func(int) string
	}{
		// A date goes as its number, which chage takes the same in any time zone.
		{"expires", "--expiredate", old.expires, expires, expiryText},
		{"password_min_days", "--mindays", old.minDays, s.MinDays, strconv.Itoa},
		{"password_max_days", "--maxdays", old.maxDays, s.MaxDays, strconv.Itoa},
		{"password_warn_days", "--warndays", old.warnDays, s.WarnDays, strconv.Itoa},
		{"password_inactive_days", "--inactive", old.inactiveDays, s.InactiveDays, strconv.Itoa},
	}
	argv := []string{"chage"}
	for _, field := range fields {
		if field.want != nil && (d.live == nil || *field.want != field.have) {
			d.showField(field.name, field.text(field.have), field.text(*field.want))
			argv = append(argv, fmt.Sprintf("%s=%d", field.option, *field.want))
		}
	}
	if len(argv) > 1 {
		d.Step.addCall(append(argv, "--", s.Name)...)
	}
	d.warnOfAge(old)
}

// warnOfAge says if a new maximum makes the password expire at once. A login with a key then has to change it too.
func (d *userDraft) warnOfAge(old *ageing) {
	maxDays := d.Spec.MaxDays
	if maxDays == nil || *maxDays == unset || *maxDays == old.maxDays || old.lastChange <= 0 || d.Step.SetsPassword {
		return
	}
	today := int(time.Now().Unix() / day)
	if old.lastChange+*maxDays < today {
		d.plan.Notice = "the password dates from " + expiryText(old.lastChange) + ", so it expires at once, also for logins with a key"
	}
}

// spec describes the fields that differ from what a new user usually gets.
func (a *ageing) spec() ageingSpec {
	unusual := func(days, usual int) *int {
		if days == usual || days < 0 {
			return nil
		}
		return &days
	}
	s := ageingSpec{
		MinDays:      unusual(a.minDays, 0),
		MaxDays:      unusual(a.maxDays, 99999),
		WarnDays:     unusual(a.warnDays, 7),
		InactiveDays: unusual(a.inactiveDays, unset),
	}
	if a.expires >= 0 {
		s.Expires = expiryText(a.expires)
	}
	return s
}
