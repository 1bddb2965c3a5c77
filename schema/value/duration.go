package value

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// ParseDuration reads Go's units, and days.
func ParseDuration(given string) (time.Duration, error) {
	spelled := given
	factor := time.Duration(1)
	if days, ok := strings.CutSuffix(given, "d"); ok {
		spelled = days + "h"
		factor = 24
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 || d > math.MaxInt64/factor {
		return 0, fmt.Errorf("%q is not a duration; write a number and a unit, as in 30s, 5m, 2h or 7d", given)
	}
	return d * factor, nil
}
