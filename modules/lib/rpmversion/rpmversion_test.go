package rpmversion_test

import (
	"cmp"
	"testing"

	"github.com/trueup-dev/trueup/modules/lib/rpmversion"
)

func TestOrder(t *testing.T) {
	// The versions of each row are equal, and older than those of the next.
	rows := [][]string{
		{"1.0~~"}, {"1.0~rc1"}, {"1.0~rc1^git1"}, {"1.0", "0:1.00", "1_0", "1..0."}, {"1.0-1"}, {"1.0-1.el9"}, {"1.0-10"},
		{"1.0^"}, {"1.0^git1"}, {"1.0B"}, {"1.0a", "1.0.a"}, {"1.0.1"}, {"1.9"}, {"1.10"}, {"1.100000000000000000000"}, {"1:0.1"}, {"10:0"},
	}
	for i, older := range rows {
		for j, newer := range rows {
			for _, a := range older {
				got := rpmversion.Compare(a, newer[0])
				if got != cmp.Compare(i, j) {
					t.Errorf("%s against %s gives %d", a, newer[0], got)
				}
			}
		}
	}
}
