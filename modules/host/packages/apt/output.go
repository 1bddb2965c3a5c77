package apt

import (
	"path"
	"slices"
	"strings"

	"github.com/trueup-dev/trueup/modules/host/packages"
	"github.com/trueup-dev/trueup/modules/host/tool"
	"github.com/trueup-dev/trueup/modules/lib/proc"
)

// apt has no output for programs to read, so this file reads what it prints for people, in the C locale.

// firstError gives the first of the errors that apt has printed.
func firstError(result proc.Result) (string, bool) {
	for line := range strings.Lines(string(result.Stderr)) {
		message, isError := strings.CutPrefix(strings.TrimSpace(line), "E: ")
		if isError {
			return message, true
		}
	}
	return "", false
}

// refusedToRemove reports whether apt-get stopped because of --no-remove.
func refusedToRemove(result proc.Result) bool {
	return strings.Contains(string(result.Stderr), "remove is disabled")
}

// failedToDownload reports whether apt-get could not fetch the file of some package.
func failedToDownload(result proc.Result) bool {
	return strings.Contains(string(result.Stderr), "E: Unable to fetch some archives")
}

// missesASource reports whether a refresh could not fetch some source. "Err:" alone does not say
// so: apt 3 prints that for each compression that it tries in vain, and for an optional file.
func missesASource(result proc.Result) bool {
	hasErr := strings.Contains("\n"+string(result.Stdout), "\nErr:")
	return hasErr && slices.ContainsFunc(strings.Split(string(result.Stderr), "\n"), isRefreshFailure)
}

// isRefreshFailure tells the messages of a refresh that has failed from its other warnings.
func isRefreshFailure(line string) bool {
	return strings.HasPrefix(line, "E: ") || strings.HasPrefix(line, "W: Failed to fetch ")
}

// SourceFailed reports whether the warnings of a refresh say that one suite of a repository could not be used.
// location is the repository's address without the scheme, the credentials and a closing slash.
func SourceFailed(warnings, location, suite string) bool {
	description := location + " " + suite + " "
	folder := location + "/dists/" + suite + "/"
	if strings.HasSuffix(suite, "/") {
		folder = location + "/" + strings.TrimPrefix(suite, "/")
	}
	for line := range strings.Lines(warnings) {
		namesSource := strings.Contains(line, description) || strings.Contains(line, folder)
		if namesSource && isRefreshFailure(line) {
			return true
		}
	}
	return false
}

// parsePolicy reads `apt-cache policy`, which prints this for each name that it knows:
//
//	nginx:
//	  Installed: 1.0
//	  Candidate: 2.0
//	  Version table:
//	     2.0 500
//	        500 http://deb.example stable/main amd64 Packages
//	 *** 1.0 100
//	        100 /var/lib/dpkg/status
func parsePolicy(out string) map[string]packages.Offer {
	const versionIndent = "     "
	offers := map[string]packages.Offer{}
	var name string
	for line := range strings.Lines(out) {
		line = strings.Replace(line, " *** ", versionIndent, 1)
		words := strings.Fields(line)
		offer := offers[name]
		switch {
		case len(words) == 1 && line[0] != ' ':
			name = strings.TrimSuffix(words[0], ":")
			offer = packages.Offer{}
		case len(words) == 2 && words[0] == "Candidate:" && words[1] != "(none)":
			offer.Candidate = words[1]
			offer.Upgrade = words[1]
		case len(words) > 1 && strings.HasPrefix(line, versionIndent+words[0]):
			offer.Versions = append(offer.Versions, words[0])
		}
		offers[name] = offer
	}
	return offers
}

// mentionsPhasing reports whether `apt-cache policy` lists an update that is being rolled out.
func mentionsPhasing(out string) bool {
	return strings.Contains(out, " (phased ")
}

// parseSimulation reads `apt-get --simulate`, whose lines are such as "Inst a [1.0] (2.0 stable [all])" and "Remv b [1.0]".
func parseSimulation(out string, targets []packages.Target) []packages.Operation {
	targeted := map[string]bool{}
	for _, target := range targets {
		targeted[target.Name] = true
	}
	var operations []packages.Operation
	seen := map[string]bool{}
	for line := range strings.Lines(out) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		verb, name := words[0], words[1]
		// apt also tries to configure whatever else is half done, which is not the work of this request.
		configuresTarget := verb == "Conf" && targeted[name]
		installs := verb == "Inst" || configuresTarget
		removes := verb == "Remv" || verb == "Purg"
		if seen[name] || (!installs && !removes) {
			continue
		}
		seen[name] = true
		op := packages.Operation{Name: name}
		if len(words) > 2 && words[2][0] == '[' {
			op.From = strings.Trim(words[2], "[]")
		}
		if installs {
			_, details, _ := strings.Cut(line, " (")
			op.To, _, _ = strings.Cut(details, " ")
		}
		operations = append(operations, op)
	}
	return operations
}

// blamedPackages lists the packages of lines such as "dpkg: error processing package a (--configure):".
func blamedPackages(result proc.Result) []string {
	var names []string
	for line := range strings.Lines(result.Output()) {
		words := strings.Fields(line)
		if len(words) > 4 && strings.HasPrefix(line, "dpkg: error processing ") {
			names = append(names, packageOf(words[4]))
		}
	}
	return tool.SortedSet(names)
}

// packageOf gives the bare name of what dpkg calls NAME, NAME:ARCH or PATH/NAME_VERSION_ARCH.deb.
func packageOf(subject string) string {
	name := path.Base(subject)
	// apt puts a number in front if it has gathered many archives in one folder.
	if strings.Contains(subject, "/apt-dpkg-install-") {
		_, name, _ = strings.Cut(name, "-")
	}
	name, _, _ = strings.Cut(name, "_")
	return packages.WithoutArch(name)
}
