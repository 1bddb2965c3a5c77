package apt

import (
	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/host/packages"
)

// RepositoryMarker is the marker of one repository.
func RepositoryMarker(env modules.Env, repository string) packages.RefreshMarker {
	return packages.NewRefreshMarker(env, "apt", repository)
}

// indexMarker is the marker of the whole index. It has the name that no repository can have.
func indexMarker(env modules.Env) packages.RefreshMarker {
	return RepositoryMarker(env, "")
}
