package lxdconn

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
)

func TestLXDsWordsBecomeTypedErrors(t *testing.T) {
	const saved = "The following instances failed updating (profile change still saved):\n"
	const tooMuchMemory = " - Instance: a: Cannot increase memory size beyond boot time size when VM is running\n"
	for message, want := range map[string]error{
		"Instance is busy running a migrate operation":        ErrBusy,
		"Container is protected":                              ErrProtected,
		"Instance is protected from being deleted":            ErrProtected,
		"LXD VM agent isn't currently running":                ErrAgentDown,
		"LXD VM agent is not currently running":               ErrAgentDown,
		saved + tooMuchMemory:                                 ErrNeedsRestart,
		saved + tooMuchMemory + " - Instance: b: Disk full\n": nil,
		"Instance is protected from being started":            nil,
		"Disk full": nil,
	} {
		answers := []string{
			fmt.Sprintf(`{"type": "error", "error": %q}`, message),
			fmt.Sprintf(`{"type": "async", "metadata": {"status_code": 400, "err": %q}}`, message),
		}
		for _, answer := range answers {
			server := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) })
			err := server.Do(t.Context(), Request{Method: http.MethodPut, Path: "instances/a"})
			if fmt.Sprint(err) != message {
				t.Errorf("the error is %v; want LXD's own words, %q", err, message)
			}
			for _, typed := range []error{ErrBusy, ErrProtected, ErrAgentDown, ErrNeedsRestart} {
				if errors.Is(err, typed) != errors.Is(want, typed) {
					t.Errorf("the answer %s is wrongly taken, or not taken, for %q", answer, typed)
				}
			}
		}
	}
}
