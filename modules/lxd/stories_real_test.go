//go:build real

package lxd

import (
	"maps"
	"slices"
	"testing"

	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

// TestRealStories also shows that the fake answers as LXD does.
func TestRealStories(t *testing.T) {
	realBackend := backend{
		start:        func(t *testing.T) daemon { return testbed.StartLXD(t) },
		startCluster: func(t *testing.T) daemon { return testbed.StartLXDCluster(t, 2)[0] },
		startWithOVN: startWithOVN,
		image:        testbed.BusyboxImage,
	}
	for _, name := range slices.Sorted(maps.Keys(stories)) {
		t.Run(name, func(t *testing.T) { stories[name](t, realBackend) })
	}
}
