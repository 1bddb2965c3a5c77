package apt

import (
	"cmp"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestVersionsAreOrdered(t *testing.T) {
	// The versions of one row are equal.
	rising := []string{
		"0.9", "1.0~~", "1.0~rc1", "1.0 1.00 0:1.0 1.0-0", "1.0-1~bpo1", "1.0-1", "1.0-1+deb12u1", "1.0-2", "1.0-10", "1.0A", "1.0a", "1.0+b1",
		"1.0-1-1", "1.0.1", "1.9", "1.10", "99999999999999999998", "99999999999999999999", "1:0.1", "2:0", "10:0",
	}
	for i, row := range rising {
		for j, other := range rising {
			for a := range strings.FieldsSeq(row) {
				for b := range strings.FieldsSeq(other) {
					got := new(Manager).Compare(a, b)
					if got != cmp.Compare(i, j) {
						t.Errorf("%s against %s gives %d", a, b, got)
					}
				}
			}
		}
	}
}

func TestVersionsCompareAsDpkgDoes(t *testing.T) {
	if _, err := exec.LookPath("dpkg"); err != nil {
		t.Skip("this system has no dpkg to compare with")
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	version := func() string {
		part := func() string { return pick("", "", "0", "1", "10", "a", "Z", "~", "+", ".") }
		return pick("", "", "", "0:", "1:") + "1" + part() + part() + part() + pick("", "-1"+part()+part())
	}
	for range 300 {
		a, b := version(), version()
		relation := []string{"lt", "eq", "gt"}[new(Manager).Compare(a, b)+1]
		if err := exec.CommandContext(t.Context(), "dpkg", "--compare-versions", a, relation, b).Run(); err != nil {
			t.Errorf("dpkg does not hold that %s %s %s", a, relation, b)
		}
	}
}
