package modules

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestAMissingPrerequisiteIsWordedAnewHoweverItTravels(t *testing.T) {
	lacking := Lacks("owner", "user:app", `owner "app"`)
	lacking.Advise("add it")
	wrapped := AsFailure(fmt.Errorf("in /srv: %w", lacking))
	var fromPlugin Failure
	if err := json.Unmarshal(JSON(wrapped), &fromPlugin); err != nil {
		t.Fatal(err)
	}
	for _, failure := range []*Failure{wrapped, &fromPlugin} {
		got := [3]string{failure.Message, failure.Absence(), failure.DeclaredTooLate()}
		want := [3]string{
			`in /srv: owner "app" does not exist and nothing declares it; add it`,
			`in /srv: owner "app" does not exist`,
			`in /srv: owner "app" does not exist at this point of the run; add it`,
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALackOfRightsIsToldByTypeAndNotByWords(t *testing.T) {
	denied := &fs.PathError{Op: "open", Path: "/etc/shadow", Err: fs.ErrPermission}
	for _, c := range []struct {
		failure *Failure
		want    Code
	}{
		{AsFailure(denied), Denied},
		{Fail("path", "cannot read it: %v", denied), Denied},
		{AsFailure(Untouched(NeedsRoot("", "only root can"))), Denied},
		{AsFailure(errors.New("the text says permission denied")), ""},
	} {
		if c.failure.Code != c.want {
			t.Errorf("%q has the code %q, want %q", c.failure.Message, c.failure.Code, c.want)
		}
	}
}
