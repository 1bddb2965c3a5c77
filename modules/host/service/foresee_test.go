package service_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
	"github.com/trueup-dev/trueup/modules/moduletest/testbed"
)

func TestAUnitThatAPackageBringsIsPlannedAsTheInstallLeavesIt(t *testing.T) {
	h := setUp(t)
	file := content.Of([]byte(daemon + install))
	file.SHA256 = fmt.Sprintf("%x", sha256.Sum256(file.Bytes))
	h.After(
		modules.Effect{Key: fileplan.Key(h.Path(vendorDir + "new.service")), Value: modules.JSON(hostfs.Node{Type: hostfs.File, Content: file})},
		modules.Effect{Key: "service:new.service", Value: modules.JSON(tool.ShippedUnit{SHA256: file.SHA256, Enabled: true, Running: true, Unsure: true})},
	)
	testbed.Equal(t, "being enabled is in doubt", h.Plans("{name: new, enabled: true}", "none").Provisional, false)
	testbed.Equal(t, "running is in doubt", h.Plans("{name: new, status: running}", "none").Provisional, true)
}

func TestAStartReachesTheFoldersOfTheUnit(t *testing.T) {
	h := setUp(t)
	h.Write(vendorDir+"db.service", daemon+"StateDirectory=cluster\n")
	h.Run("systemctl daemon-reload")
	testbed.Same(t, "the doubts", h.Foresee("{name: db, status: running}").Doubts,
		"/run/db", "/var/cache/db", "/var/lib/cluster", "/var/lib/db", "/var/log/db")
}
