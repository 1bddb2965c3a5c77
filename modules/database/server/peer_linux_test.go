package server

import (
	"net"
	"os"
	"strings"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestDialAsLeavesEveryThreadAsItWas(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can take another uid")
	}
	var during int
	_, err := dialAs(65534, func() (net.Conn, error) {
		during = os.Geteuid()
		return nil, nil
	})
	testbed.Must(t, err)
	testbed.Equal(t, "the uid of the dialling thread", during, 65534)
	for _, thread := range testbed.Sure(os.ReadDir("/proc/self/task")) {
		status, err := os.ReadFile("/proc/self/task/" + thread.Name() + "/status")
		if err == nil && !strings.Contains(string(status), "Uid:\t0\t0\t0\t0") {
			t.Errorf("a thread is no longer root's:\n%s", status)
		}
	}
}
