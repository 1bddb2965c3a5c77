package lxd

import (
	"testing"

	"github.com/trueup-dev/trueup/modules/lxd/fakelxd"
)

// stories are the tests that run against the fake and, under the tag `real`, against LXD itself.
var stories = map[string]func(*testing.T, backend){
	"settings conform":     settingsConform,
	"trust conforms":       trustConforms,
	"an image conforms":    imageConforms,
	"an instance conforms": instanceConforms,
	"the inside conforms":  insideConforms,
	"a whole plan":         planReadsThroughPendingWork,
	"objects in use":       objectsInUseStay,
	"slips":                slipsAreRefusedInThePlan,
	"another writer":       anotherWriterIsNotOverwritten,
	"enrolment":            connectionEnrols,
	"export":               exportNamesWhatItLeavesOut,
	"cluster":              clusterGetsObjectsOnEachMember,
	"parts":                partsOfAServer,
	"aliases":              aliasesFollowTheSource,
	"image sources":        imageComesFromEachSource,
	"instance sources":     instanceComesFromEachSource,
	"restarts":             instanceRestartsOnlyIfAllowed,
	"rename":               instanceIsRenamed,
	"rebuild":              instanceIsRebuilt,
	"move":                 instanceMoves,
	"copies":               dataIsCopied,
	"snapshots":            snapshotsRotate,
	"trees":                treeIsCopiedAndFetched,
	"links":                linksInsideAreFollowedWithCare,
	"commands":             commandsObeyTheirGuards,
}

var fakeBackend = backend{
	start: func(t *testing.T) daemon { return fakelxd.Start(t, fakelxd.Options{}) },
	startCluster: func(t *testing.T) daemon {
		return fakelxd.Start(t, fakelxd.Options{Members: []string{"m1", "m2"}})
	},
	startWithOVN: startLaterFake,
	image:        fakelxd.Image,
}

func TestStories(t *testing.T) {
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(t, fakeBackend)
		})
	}
}
