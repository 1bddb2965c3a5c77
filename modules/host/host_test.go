package host_test

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/host"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestEachKindIsListedWithItsSchema(t *testing.T) {
	topics, err := host.Family().Topics()
	testbed.Must(t, err)
	var names []string
	for _, topic := range topics {
		names = append(names, topic.Name)
	}
	testbed.Same(t, "the kinds", names,
		"package", "apt_repository", "service", "user", "group", "authorized_key", "cron", "sysctl", "git")
}
